"""What a rule for lists is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Flags, Ints
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.serving.filters import Filters
from nextwatch.serving.sources import Source


@dataclass(frozen=True)
class Rule:
    """Made anew for each batch of moments. Every interface and the evaluation obey it."""

    at: Moments
    corpus: Corpus
    sources: Sequence[Source]
    filters: Filters

    def admits(self, moments: Ints, rows: Ints) -> Flags:
        """Whether each of `rows` [moments, n] may be in the list of its moment."""
        return np.ones(rows.shape, np.bool_)

    def admits_unknown(self, videos: pa.Array) -> Flags:
        """The same for videos that the caller brings, and that have no row."""
        return np.ones(len(videos), np.bool_)

    def arrange(self, lists: pa.Table) -> pa.Table:
        """The last word on the order, before each list is cut to its length."""
        return lists
