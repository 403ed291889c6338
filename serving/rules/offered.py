"""Only what the catalogue offers."""

import pyarrow as pa

from nextwatch.arrays.columns import Flags, Ints
from nextwatch.serving.rules.rule import Rule


class Offered(Rule):
    def admits(self, moments: Ints, rows: Ints) -> Flags:
        return self.corpus.offered[rows]

    def admits_unknown(self, videos: pa.Array) -> Flags:
        return self.corpus.catalogue.offers(videos)
