"""Nothing that the user has watched, unless people watch it again."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Ints, flags
from nextwatch.schemas.settings import SourceSettings
from nextwatch.serving.rules.rule import Rule
from nextwatch.serving.sources.rewatch import Rewatch

_SIEVE = 4_096


class Unwatched(Rule):
    def admits(self, moments: Ints, rows: Ints) -> Flags:
        sieve, barred = self._barred
        admitted = ~sieve.take((moments * _SIEVE)[:, None] + (rows & _SIEVE - 1))
        doubted = np.nonzero(~admitted)
        pairs = moments[doubted[0]] * len(self.corpus) + rows[doubted]
        admitted[doubted] = barred[barred[:-1].searchsorted(pairs)] != pairs
        return admitted

    def admits_unknown(self, videos: pa.Array) -> Flags:
        return ~flags(pc.is_in(videos, self._watched[1]))

    @cached
    def _watched(self) -> tuple[Ints, pa.Array]:
        moments, videos = self.at.ever_seen()
        always = self.at.timelines.config.require(SourceSettings).serving.rewatch is True
        return (moments[:0], videos[:0]) if always else (moments, videos)

    @cached
    def _barred(self) -> tuple[Flags, Ints]:
        """Flags by a row's last bits, which spare most rows the search, and the pairs in order."""
        moments, videos = self._watched
        kept = (rows := self.corpus.rows(videos)) >= 0
        for source in self.sources:
            if isinstance(source, Rewatch):
                kept &= ~source.offered_again[rows]
        moments, rows = moments[kept], rows[kept]
        sieve = np.zeros(len(self.at) * _SIEVE, np.bool_)
        sieve[moments * _SIEVE + (rows & _SIEVE - 1)] = True
        return sieve, np.append(np.sort(moments * len(self.corpus) + rows), -1)
