"""Only what the request's `allow`, `block` and `where` let through."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Ints, exploded
from nextwatch.serving.rules.barred import Barred
from nextwatch.serving.rules.rule import Rule


class Requested(Rule):
    def admits(self, moments: Ints, rows: Ints) -> Flags:
        filters = self.filters
        admitted = (
            filters.admitted[rows]
            if filters.admitted is not None
            else np.ones(rows.shape, np.bool_)
        )
        return admitted & self._blocked.admits(moments, rows) if any(filters.blocks) else admitted

    def admits_unknown(self, videos: pa.Array) -> Flags:
        return self.filters.admits(videos, self.corpus.catalogue)

    @cached
    def _blocked(self) -> Barred:
        moments, videos = exploded(pa.array(self.filters.blocks, pa.list_(pa.string())))
        return Barred(moments, self.corpus.rows(videos), (len(self.at), len(self.corpus)))
