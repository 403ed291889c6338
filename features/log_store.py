"""Ingested logs on disk, as the stages of a run and a bundle both read them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from nextwatch.arrays.threads import in_threads
from nextwatch.features.timelines import Timelines
from nextwatch.features.video_stats import VideoStats
from nextwatch.logs.activity import EARLIER, Activity, shard_folder
from nextwatch.logs.catalogue import CATALOGUE_FILE, Catalogue
from nextwatch.logs.recent import Recent
from nextwatch.logs.seen_files import SEEN_FILE
from nextwatch.schemas.settings import Settings
from nextwatch.schemas.summary import LogsSummary
from nextwatch.storage.files import copy
from nextwatch.storage.parquet import read_parquet

EVENTS_AT_ONCE = 200_000


@dataclass(frozen=True)
class LogStore:
    folder: Path
    config: Settings
    as_of: int
    """Nothing from this moment on is read."""
    stats_folder: Path | None = None
    start: int | None = None
    """Nor is anything before this one."""
    removed: Path | None = None
    """The videos that are not offered, where a bundle's list stands in for the logs' own."""
    read: Callable[[Path], pa.Table] = read_parquet
    """For the files of the shards."""
    recent: Recent | None = None
    """What updates have read since the shards were written."""

    @cached_property
    def summary(self) -> LogsSummary:
        return LogsSummary.read(self.folder)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.read(self.folder, self.removed)

    @cached_property
    def stats(self) -> VideoStats | None:
        return VideoStats.read(self.stats_folder, self.as_of) if self.stats_folder else None

    def activity(self, shard: int, *tables: str) -> Activity:
        """With all the event tables, unless some are named."""
        return self.stored(shard, *tables).until(self.as_of, self.start)

    def stored(self, shard: int, *tables: str) -> Activity:
        """The same, with the events outside the window."""
        names = [*self.config.tables, *[EARLIER] * self.summary.has_earlier]
        names = [name for name in names if name in tables or not tables]
        stored = Activity.read(shard_folder(self.folder, shard), names, self.read)
        return self._recent_by_shard[shard].over(stored) if self.recent else stored

    @cached_property
    def _recent_by_shard(self) -> list[Recent]:
        return self.recent.by_shard(self.summary.shards) if self.recent else []

    def timelines(self, activity: Activity) -> Timelines:
        return Timelines(activity, self.catalogue, self.config, self.stats)

    def timeline_groups(self, shard: int, *tables: str) -> Iterator[Timelines]:
        """A shard's users, a manageable group at a time."""
        return map(self.timelines, self.activity(shard, *tables).parts(EVENTS_AT_ONCE))

    def export(self, folder: Path, *, earlier: bool) -> None:
        """A copy of the window, without rejected rows, and with `earlier` watches or not."""
        tables = [] if earlier else list(self.config.tables)

        def export_shard(shard: int) -> None:
            self.activity(shard, *tables).without_strangers().write(shard_folder(folder, shard))

        list(in_threads(export_shard, range(self.summary.shards)))
        for name in (CATALOGUE_FILE, SEEN_FILE):
            copy(self.folder / name, folder / name)
        self.summary.model_copy(update={"tables": {}, "has_earlier": earlier}).write(folder)
