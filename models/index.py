"""Nearest neighbours by dot product: exact, or approximate with ScaNN."""

import math
import sys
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
TARGET_RECALL = 0.95
_QUERIES_AT_ONCE = 128
_VIDEOS_AT_ONCE = 16_384
_RESCORED = 4
"""How many times the asked depth is scored exactly after the quantised pass."""


class Index(Protocol):
    def __len__(self) -> int: ...

    def search(self, queries: NDArray[Any], depth: int) -> Found: ...


class ExactIndex:
    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors

    def __len__(self) -> int:
        return len(self._vectors)

    def search(self, queries: Vectors, depth: int) -> Found:
        blocks = np.split(queries, range(_QUERIES_AT_ONCE, len(queries), _QUERIES_AT_ONCE))
        rows, scores = zip(*(self._search(block, depth) for block in blocks), strict=True)
        return np.concatenate(rows), np.concatenate(scores)

    def _search(self, queries: Vectors, depth: int) -> Found:
        """A tile of videos at a time, so that the scores stay in the cache."""
        tile = max(depth, _VIDEOS_AT_ONCE)
        first = queries @ self._vectors[:tile].T
        rows, scores = best(np.arange(first.shape[1])[None], first, depth)
        for start in range(tile, len(self), tile):
            further = queries @ self._vectors[start : start + tile].T
            better = np.flatnonzero((further > scores[:, -1:]).any(axis=0))
            if len(better):
                rows = np.hstack([rows, np.tile(start + better, (len(queries), 1))])
                rows, scores = best(rows, np.hstack([scores, further[:, better]]), depth)
        return rows, scores


def best(rows: NDArray[np.integer[Any]], scores: Vectors, depth: int) -> Found:
    """The highest `depth` of `scores` [queries, n], with their `rows` [queries or 1, n]."""
    columns = np.argpartition(scores, -depth, axis=1)[:, -depth:]
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1)
    columns = np.take_along_axis(columns, order, axis=1)
    found = np.take_along_axis(rows, columns, axis=1).astype(np.int64)
    return found, np.take_along_axis(scores, columns, axis=1)


class ScannIndex:
    def __init__(self, searcher: Any, summary: IndexSummary) -> None:
        self._searcher = searcher
        self.summary = summary

    @classmethod
    def build(cls, vectors: Vectors, queries: Vectors) -> "ScannIndex":
        """Searches as few leaves as reach the target recall on `queries`, real user vectors."""
        videos, depth = len(vectors), min(RECALL_DEPTH, len(vectors))
        builder = _scann().builder(vectors, depth, "dot_product")
        if videos < SMALLEST_TREE:
            builder, tries = builder.score_brute_force(), [None]
        else:
            leaves = _leaf_count(videos)
            builder = builder.tree(leaves, leaves, training_sample_size=100_000)
            builder = builder.score_ah(2, anisotropic_quantization_threshold=0.2).reorder(depth)
            tries = list(np.unique(np.geomspace(4, leaves, 16).round()).astype(int))
        index = cls(
            builder.build(), IndexSummary(videos=videos, recall=0, depth=depth, leaves=None)
        )

        _, exact = ExactIndex(vectors).search(queries, depth)
        # Judged by score, since videos that tie are equally right.
        needed = exact[:, -1:] - 1e-5 * np.maximum(np.abs(exact[:, -1:]), 1)
        for leaves_searched in tries:
            index.summary.leaves = leaves_searched and int(leaves_searched)
            index.summary.recall = float(np.mean(index.search(queries, depth)[1] >= needed))
            if index.summary.recall >= TARGET_RECALL:
                break
        return index

    @classmethod
    def load(cls, folder: Path) -> "ScannIndex":
        return cls(_scann().load_searcher(str(folder)), IndexSummary.read(folder))

    def save(self, folder: Path) -> None:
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
                "leaves_to_search": min(leaves, _leaf_count(len(self))),
                "pre_reorder_num_neighbors": _RESCORED * max(depth, self.summary.depth),
            }
        rows, scores = self._searcher.search_batched(queries, final_num_neighbors=depth, **options)
        # ScaNN pads a short result with row 0 and NaN.
        return np.where(np.isnan(scores), -1, rows.astype(np.int64)), scores


def _leaf_count(videos: int) -> int:
    return 2 * math.isqrt(videos)


def _scann() -> Any:
    # ScaNN's TensorFlow ops are built for an older TensorFlow and crash on import. Its plain
    # searcher does not need them.
    sys.modules.setdefault("scann.scann_ops.py.scann_ops", None)  # type: ignore[arg-type]
    from scann.scann_ops.py import scann_ops_pybind

    return scann_ops_pybind
