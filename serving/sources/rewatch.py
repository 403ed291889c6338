"""A user's own favourites, where people watch the same videos again."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Floats, Ints, floats, ints
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.schemas.settings import SourceSettings
from nextwatch.serving.sources.source import CountedSource, Ranking, Scores
from nextwatch.serving.sources.tables import ByGroup
from nextwatch.serving.sources.watch_log import Change, WatchLog

LEAST_SHARE = 0.05
"""Of all watches, and of a video's own, that must be repeats for it to be offered again."""
_PRIOR_WATCHES = 20
"""A video's share starts at everyone's, which weighs as much as this many of its own watches."""
_HISTORY = 500
_REACHES = np.array([30, 3])
"""How many watches back a watch has lost most of its weight. It nominates by the first."""


class Rewatch(CountedSource):
    name = "rewatch"
    weights = {"lately": 1.0, "just now": 0.0, "times": 1.0, "repeated by others": 0.5}
    share = 2
    follows_updates = True

    def __init__(self, stored: pa.Table, corpus: Corpus, config: SourceSettings) -> None:
        self.corpus = corpus
        watches, repeats = floats(stored["watches"]), floats(stored["repeats"])
        overall = float(repeats.sum() / watches.sum())
        self._shares = np.full(len(corpus), overall, np.float32)
        self._shares[ints(stored["row"])] = (repeats + _PRIOR_WATCHES * overall) / (
            watches + _PRIOR_WATCHES
        )
        self.offered_again = np.minimum(self._shares, overall) >= LEAST_SHARE
        if config.serving.rewatch != "auto":
            self.offered_again[:] = config.serving.rewatch
        self.is_on = bool(self.offered_again.any())

    @classmethod
    def count(cls, log: WatchLog, corpus: Corpus, config: SourceSettings) -> pa.Table:
        pairs, watches = np.unique(log.users * len(corpus) + log.rows, return_counts=True)
        counts = {"row": pairs % len(corpus), "watches": watches, "repeats": watches - 1}
        return cls.merge([pa.table(counts)])

    @classmethod
    def change(cls, change: Change, corpus: Corpus, config: SourceSettings) -> pa.Table:
        """Whether a watch is a repeat depends on all those before it."""
        return cls.difference(change.before, change.after, corpus, config)

    def scores(self, at: Moments) -> Scores:
        history = self.corpus.history(at, _HISTORY) if self.is_on else np.full((len(at), 1), -1)
        moments, back = np.nonzero(history >= 0)
        pairs, places = np.unique(
            moments * len(self.corpus) + history[moments, back], return_inverse=True
        )
        moments, rows = np.divmod(pairs, len(self.corpus))
        counts = [np.bincount(places, np.exp(-back / reach)) for reach in (*_REACHES, np.inf)]
        signals = np.column_stack([*np.log1p(counts), self._shares[rows]])
        return _RewatchScores(ByGroup(moments, rows, signals), self.is_on)


class _RewatchScores(Scores):
    def __init__(self, watched: ByGroup, is_on: bool) -> None:
        self._watched, self._is_on = watched, is_on

    def rankings(self) -> list[Ranking]:
        return [lambda moments, depth, among: self._watched.best(moments, depth)] * self._is_on

    def signals(self, rows: Ints) -> Floats:
        return self._watched.values(np.arange(len(rows)), rows)

    def reasons(self, rows: Ints) -> Ints:
        return np.where(self.signals(rows).any(axis=2), rows, -1)
