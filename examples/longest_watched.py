"""A source from outside the package: the videos that people watch for longest in all.

Put this folder on `PYTHONPATH`, and set `serving.sources: [all, longest_watched.LongestWatched]`.
"""

import numpy as np
import pyarrow as pa

from nextwatch.serving.sources import CountedSource, SameForAll


class LongestWatched(CountedSource):
    name = "longest"
    weights = {"log minutes": 0.0}
    follows_updates = True

    @classmethod
    def count(cls, log, corpus, config):
        minutes = log.table["watch_time"].fill_null(0).to_numpy() / 60e6
        return pa.table({"row": log.rows, "minutes": minutes})

    def __init__(self, stored, corpus, config):
        minutes = np.bincount(stored["row"], stored["minutes"], len(corpus))
        self.table = SameForAll(signals=np.log1p(minutes)[:, None], orders=[minutes])

    def scores(self, at):
        return self.table
