"""Gives a vector to a video that nobody has watched, from how the catalogue describes it.

It is a ridge regression from the watched videos' descriptions to the vectors that they learned.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Floats, Ints, contiguous, exploded, ints
from nextwatch.arrays.ids import IdIndex
from nextwatch.features.descriptors import categories, days_online
from nextwatch.features.search_tokens import search_tokens
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.index import Vectors
from nextwatch.storage.files import is_file, local_for_reading
from nextwatch.storage.parquet import read_parquet, write_parquet

_TOKENS_FILE, _WEIGHTS_FILE = "tokens.parquet", "weights.npz"
MOST_LEARNED_FROM = 100_000
_RIDGE = 3.0
_STEPS = 25
_TRUSTED_WATCHES = 20
"""A video with this many weighs half as much as one with very many."""
_VIDEOS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Content:
    tokens: pa.Array
    """Categories, and words of titles."""
    weights: Vectors
    """[tokens + the embeddings' width, width]"""
    base: Vectors
    """[width], the vector of a video without any description."""
    trained: int
    """How many videos learned their vectors from watches."""

    @classmethod
    def fit(
        cls,
        catalogue: Catalogue,
        videos: pa.Array,
        vectors: Vectors,
        watches: Ints,
        *,
        titles: bool,
    ) -> "Content | None":
        """`videos` are the most watched first. None if the catalogue tells nothing of them."""
        trained, videos = len(videos), videos[:MOST_LEARNED_FROM]
        counts = pc.value_counts(_tokens(catalogue, videos, titles=titles)[1])
        tokens = counts.field("values").filter(ints(counts.field("counts")) > 1).sort()
        inputs = len(tokens) + catalogue.embedding_width
        if not inputs and "uploaded" not in catalogue.videos.column_names:
            return None
        blank = cls(tokens, np.zeros((inputs, vectors.shape[1]), np.float32), vectors[0], trained)
        trust = (watches / (watches + _TRUSTED_WATCHES))[: len(videos)].astype(np.float32) + 1e-6
        weights, base = _ridge(blank._described(catalogue, videos), vectors[: len(videos)], trust)
        return replace(blank, weights=weights, base=base)

    def vectors(self, catalogue: Catalogue, videos: pa.Array) -> Vectors:
        parts = (
            videos[at : at + _VIDEOS_AT_ONCE] for at in range(0, len(videos) or 1, _VIDEOS_AT_ONCE)
        )
        return np.vstack(
            [self._described(catalogue, own).times(self.weights) + self.base for own in parts]
        )

    def with_fixed(self, columns: Vectors) -> "Content":
        """With further columns, which are the same for every video."""
        weights = np.pad(self.weights, ((0, 0), (0, len(columns))))
        return replace(self, weights=weights, base=np.append(self.base, columns))

    def write(self, folder: Path) -> None:
        write_parquet(pa.table({"token": self.tokens}), folder / _TOKENS_FILE)
        np.savez(folder / _WEIGHTS_FILE, weights=self.weights, base=self.base, trained=self.trained)

    @classmethod
    def read(cls, folder: Path) -> "Content | None":
        if not is_file(folder / _WEIGHTS_FILE):
            return None
        tokens = contiguous(read_parquet(folder / _TOKENS_FILE)[0])
        with local_for_reading(folder / _WEIGHTS_FILE) as file, np.load(file) as saved:
            return cls(tokens, saved["weights"], saved["base"], int(saved["trained"]))

    def _described(self, catalogue: Catalogue, videos: pa.Array) -> "_Described":
        owners, tokens = _tokens(catalogue, videos, titles=True)
        columns = self._index.rows(tokens)
        cells = (owners[columns >= 0], columns[columns >= 0])
        ones = np.ones(len(cells[0]), np.float32)
        bags = sparse.csr_array((ones, cells), (len(videos), len(self.tokens))).sign()
        return _Described(bags, catalogue.embeddings(videos, len(self.weights) - len(self.tokens)))

    @cached
    def _index(self) -> IdIndex:
        return IdIndex(self.tokens)


@dataclass(frozen=True)
class _Described:
    """A matrix of [videos, inputs] in two parts."""

    bags: sparse.csr_array
    embeddings: Floats

    def times(self, weights: Floats) -> Vectors:
        tokens = self.bags.shape[1]
        return np.asarray(self.bags @ weights[:tokens] + self.embeddings @ weights[tokens:], "f4")

    def transposed_times(self, values: Floats) -> Vectors:
        return np.vstack([self.bags.T @ values, self.embeddings.T @ values])


def without_vectors(catalogue: Catalogue, known: pa.Array, end: int | None) -> pa.Array:
    """The other videos of the catalogue that are out by `end`, newest first."""
    videos = contiguous(catalogue.videos["video"])
    videos = videos.filter(IdIndex(known).rows(videos) < 0)
    days = np.nan_to_num(days_online(catalogue, videos, end), nan=np.inf)
    order = np.argsort(days, kind="stable")
    return videos.take(order[days[order] > 0])


def _tokens(catalogue: Catalogue, videos: pa.Array, *, titles: bool) -> tuple[Ints, pa.Array]:
    owners, texts = categories(catalogue, videos)
    if not titles:
        return owners, texts
    titled, words = exploded(search_tokens(catalogue.titles(videos)))
    return np.append(owners, titled), pa.concat_arrays([texts, words])


def _ridge(inputs: _Described, targets: Vectors, trust: Vectors) -> tuple[Vectors, Vectors]:
    """The weights and the intercept, by conjugate gradients for all the columns at once."""

    def centred(values: Vectors) -> Vectors:
        return np.asarray(trust[:, None] * (values - trust @ values / trust.sum()))

    residual = inputs.transposed_times(centred(targets))
    weights, direction, size = 0 * residual, residual.copy(), (residual**2).sum(axis=0) + 1e-30
    for _ in range(_STEPS):
        bent = inputs.transposed_times(centred(inputs.times(direction))) + _RIDGE * direction
        step = size / ((direction * bent).sum(axis=0) + 1e-30)
        weights, residual = weights + step * direction, residual - step * bent
        size, before = (residual**2).sum(axis=0) + 1e-30, size
        direction = residual + size / before * direction
    return weights, trust @ (targets - inputs.times(weights)) / trust.sum()
