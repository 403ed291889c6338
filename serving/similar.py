"""Videos that are watched after the same histories."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.cached import cached
from nextwatch.models.index import Vectors, best
from nextwatch.serving.eligibility import Eligibility

SOURCE = "nextwatch-similar"


class Similarity:
    """The cosine between `vectors`, by an exact search: the index orders by dot product."""

    def __init__(self, vectors: Vectors, videos: pa.Array) -> None:
        self._vectors, self._videos = vectors, videos

    @cached
    def _lengths(self) -> Vectors:
        lengths = np.sqrt(np.einsum("ij,ij->i", self._vectors, self._vectors))
        return np.asarray(np.maximum(lengths, 1e-12))

    def nearest(self, row: int, k: int, eligibility: Eligibility) -> pa.Table:
        """With the columns of a list."""
        cosines = self._vectors @ (self._vectors[row] / self._lengths[row]) / self._lengths
        everything, depth = np.arange(len(cosines))[None], k + 1
        while True:
            (rows,), (scores,) = best(everything, cosines[None], min(depth, len(cosines)))
            kept = np.flatnonzero((rows != row) & eligibility.admits(self._videos.take(rows)))[:k]
            if len(kept) == k or depth >= len(cosines):
                break
            depth *= 16
        return pa.table(
            {
                "rank": np.arange(len(kept)) + 1,
                "video": self._videos.take(rows[kept]),
                "score": scores[kept],
                "candidate_score": scores[kept],
                "source": pa.repeat(SOURCE, len(kept)),
            }
        )
