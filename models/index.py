"""Nearest neighbours by dot product: exact, or approximate with ScaNN."""

import math
import sys
from itertools import product
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nextwatch.schemas.summary import IndexSummary

Vectors = NDArray[np.float32]
Found = tuple[NDArray[np.int64], Vectors]
"""Rows and scores, [queries, depth] each and best first. A row of -1 pads a short result."""

SMALLEST_TREE = 20_000
"""Below this many videos a tree saves nothing, and far below it one cannot be built."""
RECALL_DEPTH = 100
TARGET_RECALL = 0.96
"""On the tuning sample, which leaves room for other users to get 0.95."""
_VECTORS_FILE = "dataset.npy"
"""ScaNN's own copy, which it scores exactly with."""
_QUERIES_AT_ONCE = 128
_VIDEOS_AT_ONCE = 16_384
_RESCORING_COST = 20
"""Of one video, against the quantised pass over one."""


class Index(Protocol):
    vectors: Vectors

    def __len__(self) -> int: ...

    def search(self, queries: NDArray[Any], depth: int) -> Found: ...


class ExactIndex:
    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors

    def __len__(self) -> int:
        return len(self.vectors)

    def search(self, queries: Vectors, depth: int) -> Found:
        blocks = np.split(queries, range(_QUERIES_AT_ONCE, len(queries), _QUERIES_AT_ONCE))
        rows, scores = zip(*(self._search(block, depth) for block in blocks), strict=True)
        return np.concatenate(rows), np.concatenate(scores)

    def _search(self, queries: Vectors, depth: int) -> Found:
        """A tile of videos at a time, so that the scores stay in the cache."""
        tile = max(depth, _VIDEOS_AT_ONCE)
        first = queries @ self.vectors[:tile].T
        rows, scores = best(np.arange(first.shape[1])[None], first, depth)
        for start in range(tile, len(self), tile):
            further = queries @ self.vectors[start : start + tile].T
            better = np.flatnonzero((further > scores[:, -1:]).any(axis=0))
            if len(better):
                rows = np.hstack([rows, np.tile(start + better, (len(queries), 1))])
                rows, scores = best(rows, np.hstack([scores, further[:, better]]), depth)
        return rows, scores


class ExtendedIndex:
    """Some further vectors after those of an index, which are searched exactly."""

    def __init__(self, index: Index, further: Vectors) -> None:
        self._index, self._further = index, ExactIndex(further)
        self.vectors = np.vstack([index.vectors, further])

    def __len__(self) -> int:
        return len(self.vectors)

    def search(self, queries: Vectors, depth: int) -> Found:
        parts = (own.search(queries, min(depth, len(own))) for own in (self._index, self._further))
        (rows, scores), (further_rows, further_scores) = parts
        scores = np.hstack([np.where(rows < 0, -np.inf, scores), further_scores])
        return best(np.hstack([rows, further_rows + len(self._index)]), scores, depth)


def best(rows: NDArray[np.integer[Any]], scores: Vectors, depth: int) -> Found:
    """The highest `depth` of `scores` [queries, n], with their `rows` [queries or 1, n]."""
    if not depth:
        return np.empty((len(scores), 0), np.int64), scores[:, :0]
    columns = np.argpartition(scores, -depth, axis=1)[:, -depth:]
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1)
    columns = np.take_along_axis(columns, order, axis=1)
    found = np.take_along_axis(rows, columns, axis=1).astype(np.int64)
    return found, np.take_along_axis(scores, columns, axis=1)


class ScannIndex:
    def __init__(self, searcher: Any, summary: IndexSummary, vectors: Vectors) -> None:
        self._searcher = searcher
        self.summary = summary
        self.vectors = vectors

    @classmethod
    def build(cls, vectors: Vectors, queries: Vectors) -> "ScannIndex":
        """With the cheapest search that reaches the target recall on real user vectors."""
        videos, depth = len(vectors), min(RECALL_DEPTH, len(vectors))
        builder = _scann().builder(vectors, depth, "dot_product")
        summary = IndexSummary(videos=videos, recall=0, depth=depth, leaves=None)
        _, exact = ExactIndex(vectors).search(queries, depth)
        # Judged by score, since videos that tie are equally right.
        needed = exact[:, -1:] - 1e-5 * np.maximum(np.abs(exact[:, -1:]), 1)

        def judged(searcher: Any, **search: int) -> "ScannIndex":
            index = cls(searcher, summary.model_copy(update=search), vectors)
            index.summary.recall = float(np.mean(index.search(queries, depth)[1] >= needed))
            return index

        if videos < SMALLEST_TREE:
            return judged(builder.score_brute_force().build())
        leaves = math.isqrt(videos)
        builder = builder.tree(leaves, leaves, quantize_centroids=True)
        searcher = builder.score_ah(1).reorder(depth).build()
        for searched, rescored in _searches_by_cost(videos, leaves, depth):
            index = judged(searcher, leaves=searched, rescored=rescored)
            if index.summary.recall >= TARGET_RECALL:
                break
        return index

    @classmethod
    def load(cls, folder: Path) -> "ScannIndex":
        vectors = np.load(folder / _VECTORS_FILE)
        return cls(_scann().load_searcher(str(folder)), IndexSummary.read(folder), vectors)

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        # With absolute paths, a copy of the index would go on reading the original.
        self._searcher.serialize(str(folder), relative_path=True)
        self.summary.write(folder)

    def __len__(self) -> int:
        return self.summary.videos

    def search(self, queries: Vectors, depth: int) -> Found:
        if not np.isfinite(queries).all():
            raise ValueError("expected finite user vectors; ScaNN would return nothing for these")
        options = {}
        if self.summary.leaves:
            wider = max(1.0, math.sqrt(depth / self.summary.depth))
            leaves = math.ceil(self.summary.leaves * wider) if depth < len(self) else len(self)
            options = {
                "leaves_to_search": leaves,
                "pre_reorder_num_neighbors": self.summary.rescored * max(depth, self.summary.depth),
            }
        rows, scores = self._searcher.search_batched(queries, final_num_neighbors=depth, **options)
        # ScaNN pads a short result with row 0 and NaN.
        return np.where(np.isnan(scores), -1, rows.astype(np.int64)), scores


def _searches_by_cost(videos: int, leaves: int, depth: int) -> list[tuple[int, int]]:
    """Leaves to search, and how many times the depth to score exactly afterwards."""
    searches = product(sorted({round(n) for n in np.geomspace(2, leaves, 20)}), (2, 4, 8, 16))
    return sorted(searches, key=lambda s: s[0] * videos / leaves + s[1] * depth * _RESCORING_COST)


def _scann() -> Any:
    # ScaNN's TensorFlow ops are built for an older TensorFlow and crash on import. Its plain
    # searcher does not need them.
    sys.modules.setdefault("scann.scann_ops.py.scann_ops", None)  # type: ignore[arg-type]
    from scann.scann_ops.py import scann_ops_pybind

    return scann_ops_pybind
