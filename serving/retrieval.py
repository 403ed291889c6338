"""The first stage: from all videos to the best few that a user may be shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextwatch.arrays.columns import Ints
from nextwatch.arrays.ids import IdIndex
from nextwatch.features.moments import Moments
from nextwatch.features.signals import compute
from nextwatch.models.index import Index, Vectors
from nextwatch.schemas.features import candidate_examples
from nextwatch.schemas.settings import CandidateFeatures
from nextwatch.serving.exported import ExportedNetwork

_SPARE = 64
"""Searched beyond k at first, which is enough for most users' watched videos."""


@dataclass(frozen=True)
class Retriever:
    queries: Callable[[Moments], NDArray[Any]]
    """Gives what to search `index` with at each moment."""
    index: Index
    videos: pa.Array
    """The id of each row of the index."""
    rows: Callable[[pa.Array | pa.ChunkedArray], Ints]
    """The reverse, with -1 for an unknown id."""

    @classmethod
    def of(
        cls, queries: Callable[[Moments], NDArray[Any]], index: Index, videos: pa.Array
    ) -> "Retriever":
        return cls(queries, index, videos, IdIndex(videos).rows)

    @classmethod
    def of_network(
        cls, network: ExportedNetwork, index: Index, videos: pa.Array, config: CandidateFeatures
    ) -> "Retriever":
        """`config` is the one that the network was trained with."""
        features = candidate_examples(config).features

        def user_vectors(at: Moments) -> Vectors:
            return network(compute(features, at.under(config)))["user_vector"]

        return cls.of(user_vectors, index, videos)

    def nominate(self, at: Moments, k: int) -> pa.Table:
        """`moment`, `video` and `candidate_score`: each moment's best k, in order.

        Watched and removed videos are left out, and the search deepens until k others are found.
        """
        queries, barred, size = self.queries(at), self._barred(at), len(self.index)
        catalogue = at.timelines.catalogue
        pending, depth, found = np.arange(len(at)), min(k + _SPARE, size), []
        while len(pending):
            rows, scores = self.index.search(queries[pending], depth)  # [pending, depth]
            pairs = pending[:, None] * len(self.videos) + rows
            eligible = (rows >= 0) & ~_is_among(pairs, barred)
            if not catalogue.offers_all:
                eligible[eligible] = catalogue.offers(self.videos.take(rows[eligible]))
            done = (eligible.sum(axis=1) >= k) | (depth == size)
            kept = eligible & (eligible.cumsum(axis=1) <= k) & done[:, None]
            found.append((pending[kept.nonzero()[0]], rows[kept], scores[kept]))
            pending, depth = pending[~done], min(4 * depth, size)
        moments, rows, scores = map(np.concatenate, zip(*found, strict=True))
        lists = {"moment": moments, "video": self.videos.take(rows), "candidate_score": scores}
        return pa.table(lists).take(np.argsort(moments, kind="stable"))

    def _barred(self, at: Moments) -> Ints:
        """Pairs of a moment and a row of the index, each as one number, in order."""
        if at.timelines.serving.rewatch:
            return np.empty(0, np.int64)
        moments, videos = at.ever_seen()
        rows = self.rows(videos)
        return np.sort((moments * len(self.videos) + rows)[rows >= 0])


def _is_among(values: Ints, ordered: Ints) -> NDArray[np.bool_]:
    return np.asarray(np.append(ordered, -1)[np.searchsorted(ordered, values)] == values)
