"""Nothing that the user has watched, unless people watch it again."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Ints, flags
from nextwatch.schemas.settings import SourceSettings
from nextwatch.serving.rules.barred import Barred
from nextwatch.serving.rules.rule import Rule
from nextwatch.serving.sources.rewatch import Rewatch


class Unwatched(Rule):
    def admits(self, moments: Ints, rows: Ints) -> Flags:
        return self._barred.admits(moments, rows)

    def admits_unknown(self, videos: pa.Array) -> Flags:
        return ~flags(pc.is_in(videos, self._watched[1]))

    @cached
    def _watched(self) -> tuple[Ints, pa.Array]:
        moments, videos = self.at.ever_seen()
        always = self.at.timelines.config.require(SourceSettings).serving.rewatch is True
        return (moments[:0], videos[:0]) if always else (moments, videos)

    @cached
    def _barred(self) -> Barred:
        moments, videos = self._watched
        rows = self.corpus.rows(videos)
        for source in self.sources:
            if isinstance(source, Rewatch):
                rows = np.where(source.offered_again[rows], -1, rows)
        return Barred(moments, rows, (len(self.at), len(self.corpus)))
