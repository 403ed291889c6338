"""Searches only some of an index's rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextwatch.models.index import ExactIndex, Found, Index, Vectors

Rows = NDArray[np.int64]


class FewRows:
    """Scores each of them, which is exact and, up to some thousands, the quickest way."""

    def __init__(self, vectors: Vectors, rows: Rows) -> None:
        self._rows, self._exact = rows, ExactIndex(vectors[rows])

    def __len__(self) -> int:
        return len(self._rows)

    def search(self, queries: Vectors, depth: int) -> Found:
        if not depth:
            return np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0), np.float32)
        places, scores = self._exact.search(queries, depth)
        return self._rows[places], scores


class FilteredRows:
    """Searches them all, and leaves a -1 for each that `admits` turns down."""

    def __init__(self, index: Index, admits: Callable[[Rows], NDArray[np.bool_]]) -> None:
        self._index, self._admits = index, admits

    def __len__(self) -> int:
        return len(self._index)

    def search(self, queries: NDArray[Any], depth: int) -> Found:
        rows, scores = self._index.search(queries, depth)
        admitted = self._admits(rows.clip(0).ravel()).reshape(rows.shape)
        return np.where(admitted, rows, -1), scores
