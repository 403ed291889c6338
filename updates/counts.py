"""Adds to a bundle's counts the difference that an update makes to the users whom it concerns."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from nextwatch.arrays.columns import contiguous
from nextwatch.features.corpus import Corpus, grown
from nextwatch.features.timelines import Timelines
from nextwatch.features.video_stats import STATS_FILE, daily_totals, totals_between
from nextwatch.logs.recent import RECENT_FOLDER
from nextwatch.schemas.manifest import CORPUS_FILE, LOGS_FOLDER, SOURCES_FOLDER
from nextwatch.serving.sources import counted_sources
from nextwatch.serving.sources.stored import changes_name, dated_change, read_corpus, write_corpus
from nextwatch.serving.sources.watch_log import Change, WatchLog
from nextwatch.storage.parquet import read_parquet, write_parquet
from nextwatch.updates.base import Base


@dataclass(frozen=True)
class Counts:
    base: Base
    draft: Path
    as_of: int

    def update_sources(self, before: Timelines, after: Timelines) -> pa.Array:
        """Returns the videos of the corpus."""
        videos, growth = read_corpus(self.base.file(f"{SOURCES_FOLDER}/{CORPUS_FILE}"))
        videos = grown(videos, after.watches["video"], after.catalogue.videos["video"])
        counted_until, config = min(growth.sizes), self.base.manifest.config
        growth.sizes = {counted_until: growth.sizes[counted_until], self.as_of: len(videos)}
        write_corpus(videos, growth, self.draft / SOURCES_FOLDER)
        corpus = Corpus(videos, after.catalogue, self.as_of, growth.catalogue_lead)
        logs = WatchLog.of(before.watches, corpus), WatchLog.of(after.watches, corpus)
        change = Change(*logs, contiguous(after.activity.users["user"]))
        for kind in counted_sources(self.base.manifest.sources):
            if kind.follows_updates:
                name = f"{SOURCES_FOLDER}/{changes_name(kind)}"
                self._append(name, dated_change(kind, change, corpus, config))
        return videos

    def update_totals(self, before: Timelines, after: Timelines) -> None:
        earlier = daily_totals(before.impressions, self.base.state.as_of)
        change = totals_between(earlier, daily_totals(after.impressions, self.as_of))
        self._append(f"{LOGS_FOLDER}/{RECENT_FOLDER}/{STATS_FILE}", change)

    def _append(self, name: str, rows: pa.Table) -> None:
        held = [read_parquet(self.base.file(name))] if name in self.base.manifest.checksums else []
        write_parquet(pa.concat_tables([*held, rows]), self.draft / name, use_dictionary=False)
