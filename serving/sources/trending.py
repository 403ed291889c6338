"""What everyone has been watching, over the last minutes up to the whole window."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import floats, ints
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.schemas.settings import SourceSettings
from nextwatch.schemas.time import parse_duration
from nextwatch.serving.sources.source import CountedSource, Scores
from nextwatch.serving.sources.tables import NEVER, SameForAll
from nextwatch.serving.sources.watch_log import WatchLog

HALF_LIVES = ("10m", "1h", "6h", "36h", "9d", "8w")
_EVER = "ever"
_NOMINATING = ("10m", "1h", "6h", "36h", "9d", _EVER)
_SMOOTHING = np.array([10, 5, 2, 1, 0.5, 0.3, 0.3])
"""Watches added to each count. On a quiet service, the last minutes' one or two are only noise."""


class Trending(CountedSource):
    name = "trending"
    weights = dict.fromkeys([*HALF_LIVES, _EVER], 0.05)
    follows_updates = True
    half_lives = HALF_LIVES

    def __init__(self, stored: pa.Table, corpus: Corpus, config: SourceSettings) -> None:
        counts = {name: np.zeros(len(corpus), np.float32) for name in self.weights}
        for name, own in counts.items():
            own[ints(stored["row"])] = floats(stored[name])
        tie_break = np.where(counts[_EVER] > 0, 1e-3 * counts[_EVER] / counts[_EVER].max(), NEVER)
        self._scores = SameForAll(
            np.log(np.column_stack([*counts.values()]) + _SMOOTHING),
            [(counts[name] + tie_break).astype(np.float32) for name in _NOMINATING],
        )

    @classmethod
    def count(cls, log: WatchLog, corpus: Corpus, config: SourceSettings) -> pa.Table:
        rows, places = np.unique(log.rows, return_inverse=True)
        decayed = {name: np.exp2(-log.ages / parse_duration(name)) for name in HALF_LIVES}
        counts = {name: np.bincount(places, own) * 1.0 for name, own in decayed.items()}
        return pa.table({"row": rows, **counts, _EVER: np.bincount(places)})

    def scores(self, at: Moments) -> Scores:
        return self._scores
