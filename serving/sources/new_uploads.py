"""The newest uploads, and on request any video that nobody has watched yet."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Flags, Floats, Ints, ints
from nextwatch.features.corpus import Corpus
from nextwatch.features.descriptors import days_online
from nextwatch.features.moments import Moments
from nextwatch.schemas.settings import SourceSettings
from nextwatch.schemas.time import DAY
from nextwatch.serving.sources.source import CountedSource, Ranking, Scores
from nextwatch.serving.sources.tables import SameForAll
from nextwatch.serving.sources.watch_log import WatchLog


class NewUploads(CountedSource):
    name = "new"
    weights = {"first day": 0.5, "first week": 0.5, "unwatched": 0.0}
    share = 0.25
    follows_updates = True

    def __init__(self, stored: pa.Table, corpus: Corpus, config: SourceSettings) -> None:
        unwatched = np.ones(len(corpus), np.bool_)
        unwatched[ints(stored["row"])] = ints(stored["watches"]) == 0
        days = days_online(corpus.catalogue, corpus.videos, corpus.end)
        is_out = days > -corpus.catalogue_lead / DAY
        # An update keeps the row of a video that has left both the logs and the catalogue.
        is_gone = ~corpus.catalogue.lists(corpus.videos)
        self.unreleased = unwatched & (is_gone | (~is_out & ~np.isnan(days)))
        self.is_on = bool(is_out.any())
        days = np.where(is_out, days.clip(min=0), np.inf)
        signals = np.column_stack([np.exp(-days), np.exp(-days / 7), unwatched])
        self._scores = _NewScores(signals, -days, unwatched & ~is_out)

    @classmethod
    def count(cls, log: WatchLog, corpus: Corpus, config: SourceSettings) -> pa.Table:
        rows = np.flatnonzero(watches := np.bincount(log.rows))
        return pa.table({"row": rows, "watches": watches[rows]})

    def scores(self, at: Moments) -> Scores:
        return self._scores


class _NewScores(SameForAll):
    def __init__(self, signals: Floats, newness: Floats, on_request: Flags) -> None:
        super().__init__(signals, [newness, np.where(on_request, -1e9, newness)])

    def rankings(self) -> list[Ranking]:
        return [self._newest]

    def _newest(self, moments: Ints, depth: int, among: Ints | None) -> Ints:
        already_out, also_on_request = super().rankings()
        return (already_out if among is None else also_on_request)(moments, depth, among)
