"""Ingested logs on disk, as the stages of a run and a bundle both read them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nextwatch.features.activity import Activity, shard_folder
from nextwatch.features.catalogue import CATALOGUE_FILE, Catalogue
from nextwatch.features.past import Past
from nextwatch.features.threads import in_threads
from nextwatch.features.video_stats import VideoStats
from nextwatch.schemas.config import Config
from nextwatch.schemas.storage import copy
from nextwatch.schemas.summary import LogsSummary

EVENTS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Store:
    folder: Path
    config: Config
    as_of: int
    """Nothing from this moment on is read."""
    stats_folder: Path | None = None
    start: int | None = None
    """Nor is anything before this one."""

    @cached_property
    def summary(self) -> LogsSummary:
        return LogsSummary.read(self.folder)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.read(self.folder)

    @cached_property
    def stats(self) -> VideoStats | None:
        return VideoStats.read(self.stats_folder) if self.stats_folder else None

    def activity(self, shard: int, *tables: str) -> Activity:
        """With all the event tables, unless some are named."""
        names = [name for name in self.config.tables if name in tables or not tables]
        return Activity.read(shard_folder(self.folder, shard), names).until(self.as_of, self.start)

    def past(self, activity: Activity) -> Past:
        return Past(activity, self.catalogue, self.config, self.stats)

    def pasts(self, shard: int, *tables: str) -> Iterator[Past]:
        """A shard's users, a manageable group at a time."""
        return map(self.past, self.activity(shard, *tables).parts(EVENTS_AT_ONCE))

    def export(self, folder: Path) -> None:
        """A copy that holds nothing outside the window, and no rejected row."""

        def export_shard(shard: int) -> None:
            self.activity(shard).without_strangers().write(shard_folder(folder, shard))

        list(in_threads(export_shard, range(self.summary.shards)))
        copy(self.folder / CATALOGUE_FILE, folder / CATALOGUE_FILE)
        self.summary.model_copy(update={"tables": {}}).write(folder)
