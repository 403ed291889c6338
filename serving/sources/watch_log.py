"""The watches that a source counts."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Hashes, Ints, ints, ranges
from nextwatch.arrays.ids import row_hashes, scramble
from nextwatch.features.corpus import Corpus

CONTEXT = 50


@dataclass(frozen=True)
class WatchLog:
    """Some users' watches before the corpus ends, by user and then by time. [watches] each."""

    users: Ints
    rows: Ints
    ages: Ints
    """Microseconds before the corpus ends."""
    table: pa.Table
    """With the context, and the watch time if it is logged."""

    @classmethod
    def of(cls, watches: pa.Table, corpus: Corpus) -> "WatchLog":
        ages = corpus.end - ints(watches["time"])
        return cls(ints(watches["user"]), corpus.rows(watches["video"]), ages, watches)

    def only(self, chosen: Flags) -> "WatchLog":
        table = self.table.filter(chosen)
        return WatchLog(self.users[chosen], self.rows[chosen], self.ages[chosen], table)

    @cached
    def places(self) -> Ints:
        """Of each watch among its user's, from 0."""
        lengths = np.bincount(self.users)
        return ranges(np.zeros_like(lengths), lengths)

    def hashes(self) -> Hashes:
        return row_hashes(self.table.drop(["user", "video"])) ^ scramble(self.rows)


@dataclass(frozen=True)
class Change:
    """Some users' watches, as they were counted and as they are now.

    Both may lack the same early ones. They have at least the `CONTEXT` watches before the first
    that differs, and an earlier watch of each video from there on, if there was any.
    """

    before: WatchLog
    after: WatchLog
    ids: pa.Array
    """Of the users, by their numbers in both."""

    @cached
    def unchanged(self) -> Ints:
        """[users], how many of each one's first watches are as they were."""
        logs = (self.before, self.after)
        common = np.minimum(*(np.bincount(own.users, minlength=len(self.ids)) for own in logs))
        before, after = (own.hashes()[own.places < common[own.users]] for own in logs)
        differing = np.flatnonzero(self.after.places < common[self.after.users])[before != after]
        np.minimum.at(common, self.after.users[differing], self.after.places[differing])
        return np.asarray(common)

    def tails(self) -> tuple[WatchLog, WatchLog]:
        """`before` and `after`, from where each user's two differ."""
        before, after = (
            own.only(own.places >= self.unchanged[own.users]) for own in (self.before, self.after)
        )
        return before, after
