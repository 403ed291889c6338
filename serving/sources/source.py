"""What a source of candidates is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Floats, Ints, floats, ints
from nextwatch.arrays.totals import summed
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.schemas.settings import SourceSettings
from nextwatch.schemas.time import parse_duration
from nextwatch.serving.sources.watch_log import Change, WatchLog

END = "end"
"""The column of a source's changes that says up to which moment each was counted."""
POOL = 300
"""How many candidates the sources nominate together, and the blend then judges."""
SPARE = 64
"""A ranking is first asked for this many more, which is enough for most users' watched videos."""

Ranking = Callable[[Ints, int, Ints | None], Ints]
"""Takes some of the moments, a depth, and the only rows that may be offered or else None.

Gives the best rows first, [moments, depth], with fewer columns once it has no more. It may pad with
-1, and it may give rows that cannot be offered.
"""


class Scores(ABC):
    """What one source makes of the videos, at some moments."""

    @abstractmethod
    def rankings(self) -> Sequence[Ranking]:
        """The orders in which it nominates."""

    @abstractmethod
    def signals(self, rows: Ints) -> Floats:
        """[moments, n, signals] for `rows` [moments, n], whichever source nominated them."""

    def reasons(self, rows: Ints) -> Ints | None:
        """For each of `rows`, the row of the watched video that speaks most for it, or -1."""
        return None


class Source(ABC):
    name: ClassVar[str]
    weights: Mapping[str, float]
    """Its signals in order, each with the weight that the blend starts from."""
    share: ClassVar[float] = 1
    """Of the turns at nominating, against the other sources' shares."""
    is_on: bool = True
    """False where the logs give it nothing to go by. It is then not judged alone."""

    @abstractmethod
    def scores(self, at: Moments) -> Scores: ...

    def labels(self, at: Moments) -> pa.Array:
        """What a row says that this source is, at each moment."""
        return pa.repeat(f"nextwatch-{self.name}", len(at))

    def similarity(self, row: int) -> Floats | None:
        """[videos], how like this one each video is, up to 1. None if it cannot tell."""
        return None


class CountedSource(Source):
    """A source that is counted from the watches by a Beam job, and stored as one table.

    Args:
        stored: What `finish` gave.
    """

    keys: ClassVar[tuple[str, ...]] = ("row",)
    """The columns of the counts by which `merge` adds up the others."""
    follows_updates: ClassVar[bool] = False
    """Whether updates add `change` to its counts. Otherwise they stay those of the run."""
    half_lives: ClassVar[tuple[str, ...]] = ()
    """The columns of the counts that fade with time, each named by its half-life."""

    def __init__(self, stored: pa.Table, corpus: Corpus, config: SourceSettings) -> None:
        self.corpus = corpus

    @classmethod
    @abstractmethod
    def count(cls, log: WatchLog, corpus: Corpus, config: SourceSettings) -> pa.Table: ...

    @classmethod
    def merge(cls, counts: list[pa.Table]) -> pa.Table:
        """Called on any grouping of the counts, and on its own results."""
        return summed(counts, by=list(cls.keys))

    @classmethod
    def finish(cls, counts: pa.Table, corpus: Corpus) -> pa.Table:
        """From the counts of all users."""
        return counts

    @classmethod
    def change(cls, change: Change, corpus: Corpus, config: SourceSettings) -> pa.Table:
        """What to add to the counts. This one suits a source that counts each watch on its own."""
        return cls.difference(*change.tails(), corpus, config)

    @classmethod
    def difference(
        cls, before: WatchLog, after: WatchLog, corpus: Corpus, config: SourceSettings
    ) -> pa.Table:
        added = cls.count(after, corpus, config)
        if not len(before.rows):
            return added
        counted = cls.count(before, corpus, config)
        undone = {
            name: column if name in cls.keys else pc.negate(column)
            for name, column in zip(counted.column_names, counted.columns, strict=True)
        }
        return cls.merge([added, pa.table(undone)])

    @classmethod
    def updated(cls, stored: pa.Table, age: int, changes: pa.Table, corpus: Corpus) -> pa.Table:
        """The counts at the end of `corpus`, from some of that `age` and the `changes` since."""
        changes = cls._faded(changes.drop([END]), corpus.end - ints(changes[END]))
        return cls.merge([cls._faded(stored, age), changes.cast(stored.schema)])

    @classmethod
    def _faded(cls, counts: pa.Table, ages: int | Ints) -> pa.Table:
        for name in cls.half_lives:
            faded = floats(counts[name]) * np.exp2(-ages / parse_duration(name))
            counts = counts.set_column(counts.column_names.index(name), name, pa.array(faded))
        return counts
