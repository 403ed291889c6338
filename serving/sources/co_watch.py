"""What others watched after, before and beside the videos that this user has been watching."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import sparse

from nextwatch.arrays.columns import Floats, Ints, ints, ranges
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.models.index import best
from nextwatch.schemas.settings import SourceSettings
from nextwatch.serving.sources.co_watch_counts import KINDS, count_pairs, merge_pairs, neighbours
from nextwatch.serving.sources.source import CountedSource, Ranking, Scores, WatchLog

HISTORY = 60
REACHES = (1, 4, 20)
"""How many watches back a watch has lost most of its weight. Each gives a signal of each kind."""
_NOMINATING = (2, 20)
_MIX = np.array([1, 0.5, 1], np.float32)
"""Of the kinds, wherever one number has to stand for a link."""
_CELLS_AT_ONCE = 2_000_000


class CoWatch(CountedSource):
    name = "co-watch"
    weights = {
        f"{kind} {reach}{summed}": 0.06
        for summed in ("", ", of roots")
        for reach in REACHES
        for kind in KINDS
    }

    def __init__(self, stored: pa.Table, corpus: Corpus, config: SourceSettings) -> None:
        self.corpus = corpus
        self.kinds = np.column_stack([stored[kind].to_numpy() for kind in KINDS])
        # In mean links, so that `log1p` flattens the far weaker ones, which are mostly noise.
        self.kinds /= self.kinds.mean() if len(stored) else 1
        starts = ints(stored["row"]).searchsorted(np.arange(len(corpus) + 1)).astype(np.int32)
        self.links = sparse.csr_array(
            (self.kinds @ _MIX, stored["other"].to_numpy(), starts), (len(corpus), len(corpus))
        )

    @classmethod
    def count(cls, log: WatchLog, corpus: Corpus, config: SourceSettings) -> pa.Table:
        return count_pairs(log, len(corpus))

    @classmethod
    def merge(cls, counts: list[pa.Table]) -> pa.Table:
        return merge_pairs(counts)

    @classmethod
    def finish(cls, counts: pa.Table, corpus: Corpus) -> pa.Table:
        return neighbours(counts, len(corpus))

    def scores(self, at: Moments) -> Scores:
        return _CoWatchScores(self, self.corpus.history(at, HISTORY))

    def similarity(self, row: int) -> Floats | None:
        links = self.links[[row]].toarray()[0]
        return links / links.max() if links.any() else None


class _CoWatchScores(Scores):
    def __init__(self, source: CoWatch, history: Ints) -> None:
        self._source, self._history = source, history

    def rankings(self) -> list[Ranking]:
        return [partial(self._best, reach) for reach in _NOMINATING]

    def signals(self, rows: Ints) -> Floats:
        """A sum of the links' roots prefers several watches that agree to one strong link."""
        sums = np.empty((len(rows), 2, len(REACHES), rows.shape[1] * len(KINDS)), np.float32)
        for block, links in self._links(rows):
            decays = np.vstack([_decay(reach, links.shape[1]) for reach in REACHES])
            flat = links.reshape(*links.shape[:2], -1)
            sums[block, 0] = decays @ flat
            sums[block, 1] = decays @ np.sqrt(flat, out=flat)
        by_video = sums.reshape(len(rows), 2 * len(REACHES), -1, len(KINDS)).swapaxes(1, 2)
        return np.log1p(by_video.reshape(*rows.shape, -1))

    def reasons(self, rows: Ints) -> Ints:
        reasons = np.empty_like(rows)
        for block, links in self._links(rows):
            pulls = links @ _MIX * _decay(REACHES[1], links.shape[1])[:, None]
            strongest = np.take_along_axis(self._history[block], pulls.argmax(axis=1), axis=1)
            reasons[block] = np.where(pulls.any(axis=1), strongest, -1)
        return reasons

    def _links(self, rows: Ints) -> Iterator[tuple[slice, Floats]]:
        """For some moments at a time, [moments, history, rows, kinds]."""
        graph, width = self._source.links, rows.shape[1]
        stride = graph.shape[0] + 1
        size = max(1, _CELLS_AT_ONCE // max(stride, self._history.shape[1] * width * len(KINDS)))
        for block in (slice(start, start + size) for start in range(0, len(rows), size)):
            own, history = rows[block], self._history[block]
            slots = np.zeros((len(own), stride), np.int32)  # From 1, each row's place in `rows`.
            slots[np.arange(len(own))[:, None], own] = np.arange(1, width + 1)
            moments, back = np.nonzero(history >= 0)
            length, watched = back.max(initial=0) + 1, history[moments, back]
            counts = graph.indptr[watched + 1] - graph.indptr[watched]
            entries = ranges(graph.indptr[watched], counts)
            found = slots.take((moments * stride).repeat(counts) + graph.indices.take(entries))
            hits = np.flatnonzero(found)
            cells = ((moments * length + back) * width - 1).repeat(counts)[hits] + found[hits]
            links = np.zeros((len(own) * length * width, len(KINDS)), np.float32)
            links[cells] = self._source.kinds.take(entries[hits], axis=0)
            yield block, links.reshape(len(own), length, width, len(KINDS))

    def _best(self, reach: float, moments: Ints, depth: int, among: Ints | None) -> Ints:
        history, graph = self._history[moments, : 3 * int(reach)], self._source.links
        asking, back = np.nonzero(history >= 0)
        cells = (asking.astype(np.int32), history[asking, back].astype(np.int32))
        weights = _decay(reach, history.shape[1])[back]
        scores = sparse.csr_array((weights, cells), (len(moments), graph.shape[0])) @ graph
        filled = np.arange((counts := np.diff(scores.indptr)).max()) < counts[:, None]
        rows, values = np.full(filled.shape, -1, np.int32), np.zeros(filled.shape, np.float32)
        rows[filled], values[filled] = scores.indices, scores.data
        return best(rows, values, min(depth, filled.shape[1]))[0]


def _decay(reach: float, length: int) -> Floats:
    return np.asarray(np.exp(-np.arange(length) / reach), np.float32)
