"""What others watched after, before and beside the videos that this user has been watching."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Floats, Ids, Ints
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.models.compiled import kernel
from nextwatch.schemas.settings import SourceSettings
from nextwatch.serving.sources.co_watch_counts import (
    KINDS,
    changed_sequences,
    neighbours,
    scaled,
    sequences,
)
from nextwatch.serving.sources.source import CountedSource, Ranking, Scores
from nextwatch.serving.sources.strongest import strongest
from nextwatch.serving.sources.watch_log import Change, WatchLog

HISTORY = 60
REACHES = (1, 4, 20)
"""How many watches back a watch has lost most of its weight. Each gives a signal of each kind."""
_NOMINATING = (2, 20)
_MIX = np.array([1, 0.5, 1], np.float32)
"""Of the kinds, wherever one number has to stand for a link."""


class Links(NamedTuple):
    starts: Ints
    """Of each video's own, among the others."""
    others: Ids
    kinds: Floats
    """[links, kinds]"""
    mixed: Floats


class CoWatch(CountedSource):
    name = "co-watch"
    weights = {
        f"{kind} {reach}{summed}": 0.06
        for summed in ("", ", of roots")
        for reach in REACHES
        for kind in KINDS
    }
    follows_updates = True

    def __init__(self, stored: pa.Table, corpus: Corpus, config: SourceSettings) -> None:
        self.corpus = corpus
        starts, others, kinds = scaled(stored)
        # In mean links, so that `log1p` flattens the far weaker ones, which are mostly noise.
        kinds /= kinds.mean() if len(kinds) else 1
        self.links = Links(starts, others, kinds, kinds @ _MIX)

    @classmethod
    def count(cls, log: WatchLog, corpus: Corpus, config: SourceSettings) -> pa.Table:
        return sequences(log)

    @classmethod
    def merge(cls, counts: list[pa.Table]) -> pa.Table:
        return pa.concat_tables(counts)

    @classmethod
    def finish(cls, counts: pa.Table, corpus: Corpus) -> pa.Table:
        return neighbours(counts, len(corpus))

    @classmethod
    def change(cls, change: Change, corpus: Corpus, config: SourceSettings) -> pa.Table:
        return changed_sequences(change)

    @classmethod
    def updated(cls, stored: pa.Table, age: int, changes: pa.Table, corpus: Corpus) -> pa.Table:
        return neighbours(changes, len(corpus), stored)

    def scores(self, at: Moments) -> Scores:
        return _CoWatchScores(self.links, self.corpus.history(at, HISTORY))

    def similarity(self, row: int) -> Floats | None:
        own, alike = slice(*self.links.starts[row : row + 2]), np.zeros(len(self.corpus), "f4")
        alike[self.links.others[own]] = self.links.mixed[own]
        return alike / alike.max() if alike.any() else None


class _CoWatchScores(Scores):
    def __init__(self, links: Links, history: Ints) -> None:
        self._links, self._history = links, _plain(history)

    def rankings(self) -> list[Ranking]:
        return [partial(self._best, reach) for reach in _NOMINATING]

    def signals(self, rows: Ints) -> Floats:
        """A sum of the links' roots prefers several watches that agree to one strong link."""
        return np.log1p(self._pulls(rows)[0].reshape(*rows.shape, -1))

    def reasons(self, rows: Ints) -> Ints:
        return self._pulls(rows)[1]

    def _pulls(self, rows: Ints) -> tuple[Floats, Ints]:
        decays = np.column_stack([_decay(reach, HISTORY) for reach in REACHES])
        return _pulls(self._links, self._history, decays, _plain(rows))

    def _best(self, reach: int, moments: Ints, depth: int, among: Ints | None) -> Ints:
        best = np.full((len(moments), min(depth, len(self._links.starts))), -1)
        longest = _nominate(self._links, self._history[moments], _decay(reach, 3 * reach), best)
        return best[:, :longest]


@kernel
def _nominate(links: Links, history: Ints, decay: Floats, best: Ints) -> int:
    """Fills each moment's `best` with the videos that its watches link to. Returns the most."""
    size, longest = len(links.starts), 0
    scores, strengths = np.zeros(size, np.float32), np.empty(size, np.float32)
    met = np.empty(size, np.int32)
    for moment in range(len(history)):
        count = 0
        for back, watched in enumerate(history[moment, : len(decay)]):
            for link in range(links.starts[watched], links.starts[watched + 1]):  # None for -1.
                met[count] = row = links.others[link]
                count += scores[row] == 0
                scores[row] += decay[back] * links.mixed[link]
        for place, row in enumerate(met[:count]):
            strengths[place], scores[row] = scores[row], 0
        longest = max(longest, strongest(met[:count], strengths, best[moment]))
    return longest


@kernel
def _pulls(links: Links, history: Ints, decays: Floats, rows: Ints) -> tuple[Floats, Ints]:
    """[moments, n, plain or roots, reaches, kinds], and the watch that pulls each row most."""
    sums = np.zeros((*rows.shape, 2, len(REACHES), len(KINDS)), np.float32)
    reasons, strongest_pulls = np.full(rows.shape, -1), np.zeros(rows.shape, np.float32)
    slots = np.zeros(len(links.starts), np.int32)  # From 1, each video's place in `rows`.
    for moment in range(len(rows)):
        for slot, row in enumerate(rows[moment]):
            slots[row] = slot + 1
        for back, watched in enumerate(history[moment]):
            for link in range(links.starts[watched], links.starts[watched + 1]):
                slot = slots[links.others[link]] - 1
                if slot < 0:
                    continue
                for kind in range(len(KINDS)):
                    plain, root = links.kinds[link, kind], np.sqrt(links.kinds[link, kind])
                    for reach in range(len(REACHES)):
                        sums[moment, slot, 0, reach, kind] += decays[back, reach] * plain
                        sums[moment, slot, 1, reach, kind] += decays[back, reach] * root
                pull = decays[back, 1] * links.mixed[link]
                if pull > strongest_pulls[moment, slot]:
                    reasons[moment, slot], strongest_pulls[moment, slot] = watched, pull
        for row in rows[moment]:
            slots[row] = 0
    return sums, reasons


def _plain(rows: Ints) -> Ints:
    """A kernel is compiled anew for each kind of array."""
    return np.array(rows, np.int64, order="C")


def _decay(reach: int, length: int) -> Floats:
    return np.asarray(np.exp(-np.arange(length) / reach), np.float32)
