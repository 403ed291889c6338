"""The candidate network: the videos whose vectors lie nearest to the user's."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from scipy.special import logsumexp

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Floats, Ints, exploded
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.features.signals import compute
from nextwatch.models.index import ExactIndex, Found, Index, Vectors
from nextwatch.schemas.features import candidate_examples
from nextwatch.schemas.settings import CandidateFeatures
from nextwatch.serving.sources.source import POOL, SPARE, Ranking, Scores, Source

if TYPE_CHECKING:  # An update needs the sources, and no TensorFlow.
    from nextwatch.serving.exported import ExportedNetwork

_LABELS = pa.array(["nextwatch-popular", "nextwatch-attributes", "nextwatch-history"])
"""What a user's vector rests on: nothing, their attributes alone, or watches and searches."""
_LATEST = 50
_UNKNOWN, _LEAST = -2, -8
"""Log probabilities against an even spread: of a video without a vector, and the lowest of any."""


def user_vectors(network: "ExportedNetwork", config: CandidateFeatures, at: Moments) -> Vectors:
    """`config` is the one that the network was trained with."""
    features = candidate_examples(config).features
    return network(compute(features, at.under(config)))["user_vector"]


@dataclass(frozen=True, eq=False)
class NetworkSource(Source):
    name = "network"
    weights = {"log probability": 0.4, "bias": 0.0, "known": 0.0}
    share = 2

    queries: Callable[[Moments], Vectors]
    index: Index
    videos: pa.Array
    """The id of each row of the index."""
    corpus: Corpus
    taste: slice = field(default_factory=lambda: slice(None))
    """The columns of a video's vector that say what it is like. Any before them are its bias, and
    any after them its popularity."""
    trained: int | None = None
    """How many of the first rows were learned from watches. The others only describe a video."""

    def scores(self, at: Moments) -> "NetworkScores":
        return NetworkScores(self, self.queries(at))

    def labels(self, at: Moments) -> pa.Array:
        moments, videos = exploded(at.history(_LATEST))
        rows = self.index_rows[self.corpus.rows(videos)]
        known = self.is_trained(rows)
        has_history = np.bincount(moments, known, len(at)) > 0
        if "searches" in at.timelines.activity.events:
            has_history |= at.timelines.searches_by_user.before(at.users, at.times).count > 0
        has_attributes = at.timelines.activity.has_attributes[at.users]
        return _LABELS.take(np.where(has_history, 2, has_attributes))

    def is_trained(self, index_rows: Ints) -> Flags:
        return (index_rows >= 0) & (index_rows < (self.trained or len(self.index)))

    def similarity(self, row: int) -> Floats | None:
        """The cosine, by an exact search: the index orders by dot product."""
        if (own := self.index_rows[row]) < 0:
            return None
        vectors, lengths = self._tastes
        cosines = vectors @ (vectors[own] / lengths[own]) / lengths
        return np.append(cosines, np.float32(0))[self.index_rows[:-1]]

    @cached
    def corpus_rows(self) -> Ints:
        """By the row in the index, and -1 for -1."""
        return np.append(self.corpus.rows(self.videos), -1)

    @cached
    def index_rows(self) -> Ints:
        """The reverse."""
        rows = np.full(len(self.corpus) + 1, -1)
        rows[self.corpus_rows[:-1]] = np.arange(len(self.videos))
        rows[-1] = -1
        return rows

    @cached
    def _tastes(self) -> tuple[Vectors, Vectors]:
        vectors = self.index.vectors[:, self.taste]
        return vectors, np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)


class NetworkScores(Scores):
    def __init__(self, source: NetworkSource, queries: Vectors) -> None:
        self._source, self._queries = source, queries

    def rankings(self) -> list[Ranking]:
        return [self._best]

    def logits(self, rows: Ints, columns: slice = slice(None)) -> Floats:
        """[moments, n], NaN for a video without a vector."""
        own = self._source.index_rows[rows]
        vectors = self._source.index.vectors.take(own, axis=0)
        logits = vectors[:, :, columns] @ self._queries[:, columns, None]
        return np.where(own >= 0, logits[:, :, 0], np.nan)

    def signals(self, rows: Ints) -> Floats:
        """Without the popularity in the vectors, which trending counts better and keeps fresh."""
        source = self._source
        lasting, bias = slice(source.taste.stop), slice(source.taste.start or 0)
        # The nearest videos stand in for all, which only a full softmax would reach.
        nearest = self.logits(source.corpus_rows[self._nearest[0]], lasting)
        total = logsumexp(np.nan_to_num(nearest, nan=-1e9), axis=1, keepdims=True)
        logs = self.logits(rows, lasting) - total + np.float32(np.log(len(source.index)))
        biases = source.index.vectors[own := source.index_rows[rows], bias].sum(axis=2)
        known = source.is_trained(own)
        return np.dstack(
            [np.nan_to_num(logs, nan=_UNKNOWN).clip(min=_LEAST), biases * known, known]
        )

    def _best(self, moments: Ints, depth: int, among: Ints | None) -> Ints:
        source, queries = self._source, self._queries[moments]
        if among is not None:
            among = among[source.index_rows[among] >= 0]
            few = ExactIndex(source.index.vectors[source.index_rows[among]])
            return among[few.search(queries, min(depth, len(few)))[0]]
        if depth == POOL + SPARE:
            return source.corpus_rows[self._nearest[0][moments]]
        return source.corpus_rows[source.index.search(queries, min(depth, len(source.index)))[0]]

    @cached
    def _nearest(self) -> Found:
        index = self._source.index
        return index.search(self._queries, min(POOL + SPARE, len(index)))
