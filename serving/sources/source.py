"""What a source of candidates is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa

from nextwatch.arrays.columns import Floats, Ints
from nextwatch.arrays.totals import summed
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.schemas.settings import SourceSettings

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


@dataclass(frozen=True)
class WatchLog:
    """Some users' watches before the corpus ends, by user and then by time. [watches] each."""

    users: Ints
    rows: Ints
    ages: Ints
    """Microseconds before the corpus ends."""
    table: pa.Table
    """With the context, and the watch time if it is logged."""


class CountedSource(Source):
    """A source that is counted from the watches by a Beam job, and stored as one table.

    Args:
        stored: What `finish` gave.
    """

    keys: ClassVar[tuple[str, ...]] = ("row",)
    """The columns of the counts by which `merge` adds up the others."""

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
