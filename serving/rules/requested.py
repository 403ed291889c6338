"""Only what the request's `allow`, `block` and `where` let through."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Flags, Ints
from nextwatch.serving.rules.rule import Rule


class Requested(Rule):
    def admits(self, moments: Ints, rows: Ints) -> Flags:
        admitted = self.filters.admitted
        return np.ones(rows.shape, np.bool_) if admitted is None else admitted[rows]

    def admits_unknown(self, videos: pa.Array) -> Flags:
        return self.filters.admits(videos, self.corpus.catalogue)
