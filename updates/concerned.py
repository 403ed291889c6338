"""The users whom an update concerns, with their histories before it and after."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Ints, contiguous, flags, ints
from nextwatch.arrays.ids import IdIndex, shard_of
from nextwatch.arrays.threads import in_threads
from nextwatch.features.log_store import LogStore
from nextwatch.features.timelines import Timelines
from nextwatch.logs.activity import Activity
from nextwatch.logs.recent import Recent, in_hours
from nextwatch.schemas.time import parse_duration
from nextwatch.updates.base import State
from nextwatch.updates.shortening import shortened


@dataclass(frozen=True)
class Concerned:
    """The users who may count differently `after` an update than `before`."""

    store: LogStore
    """Of the run's shards."""
    tables: tuple[str, ...]
    """Those that are counted."""
    before: State
    after: State
    arrived: Mapping[str, tuple[pa.Table, Ints]]
    """By table, the events that were read and the hours that were cleared."""

    def timelines(self) -> tuple[Timelines, Timelines]:
        """Before and after, with the same users in both."""
        held, count = self.before.recent.tables, self.store.summary.shards
        ids = [contiguous(self.arrived[name][0]["user"]) for name in self.tables]
        for name in held.keys() & self.tables:
            ids.append(contiguous(held[name]["user"].filter(self._affects(name, held[name]))))
        shards = shard_of(known := pa.concat_arrays(ids).unique(), count)
        states = (self.before, self.after)
        recents = [
            *zip(*(self._counted(own.recent).by_shard(count) for own in states), strict=True)
        ]
        pairs = in_threads(
            lambda own: self._of_shard(own, known.filter(shards == own), recents[own]), range(count)
        )
        before, after = (
            Timelines(Activity.joined(parts), state.catalogue, self.store.config)
            for state, parts in zip(states, zip(*pairs, strict=True), strict=True)
        )
        return before, after

    def _counted(self, recent: Recent) -> Recent:
        tables = {name: own for name, own in recent.tables.items() if name in self.tables}
        return replace(recent, tables=tables)

    def _of_shard(self, shard: int, ids: pa.Array, recents: Sequence[Recent]) -> list[Activity]:
        stored = self.store.stored(shard, *self.tables)
        chosen = IdIndex(ids).rows(stored.users["user"]) >= 0
        for name, events in stored.events.items():
            chosen[ints(events["user"].filter(self._affects(name, events)))] = True
        stored = replace(stored, users=stored.users.select(["user"])).only(chosen)
        index = IdIndex(ids := pa.concat_arrays([ids, contiguous(stored.users["user"])]).unique())
        recents = [own.of_users(lambda users: index.rows(users) >= 0) for own in recents]
        affected = {name: self._affects(name, own) for name, own in stored.events.items()}
        timelines = Timelines(stored, self.before.catalogue, self.store.config)
        stored = shortened(timelines, recents, affected)
        return [own.over(stored, ids) for own in recents]

    def _affects(self, name: str, events: pa.Table) -> Flags:
        """Whether each event may count differently, though its user has no new one."""
        config, cleared = self.store.config, self.arrived[name][1]
        affected = in_hours(events, cleared) if len(cleared) else np.zeros(len(events), np.bool_)
        if name == "impressions" and config.impressions and not config.impressions.watch_time:
            wait = parse_duration(config.impressions.attribution_window)
            affected |= ints(events["time"]) >= self.before.as_of - wait
        if name == "watches" and config.watches.min_share:
            affected |= flags(pc.is_in(events["video"], self._of_other_length))
        return affected

    @cached
    def _of_other_length(self) -> pa.Array:
        catalogues = (self.before.catalogue, self.after.catalogue)
        videos = pa.concat_arrays([contiguous(own.videos["video"]) for own in catalogues]).unique()
        old, new = (ints(own.describe(videos, "duration")[0]) for own in catalogues)
        return videos.filter(old != new)
