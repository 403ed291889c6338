"""The users whom an update concerns, with their whole histories before it and after."""

from collections.abc import Mapping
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
from nextwatch.logs.recent import in_hours
from nextwatch.schemas.time import parse_duration
from nextwatch.updates.base import State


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
        held, ids = self.before.recent.tables, [pa.array([], pa.string())]
        for name in self.tables:
            ids.append(contiguous(self.arrived[name][0]["user"]))
            if name in held:
                ids.append(contiguous(held[name]["user"].filter(self._affects(name, held[name]))))
        known = pa.concat_arrays(ids).unique()
        shards = shard_of(known, count := self.store.summary.shards)
        pairs = in_threads(
            lambda own: self._of_shard(own, known.filter(shards == own)), range(count)
        )
        before, after = (
            Timelines(Activity.joined(parts), state.catalogue, self.store.config)
            for state, parts in zip(
                (self.before, self.after), zip(*pairs, strict=True), strict=True
            )
        )
        return before, after

    def _of_shard(self, shard: int, ids: pa.Array) -> list[Activity]:
        stored = self.store.stored(shard, *self.tables)
        chosen = IdIndex(ids).rows(stored.users["user"]) >= 0
        for name, events in stored.events.items():
            chosen[ints(events["user"].filter(self._affects(name, events)))] = True
        stored = replace(stored, users=stored.users.select(["user"])).only(chosen)
        index = IdIndex(ids := pa.concat_arrays([ids, contiguous(stored.users["user"])]).unique())

        def as_of(state: State) -> Activity:
            events = {name: own for name, own in state.recent.tables.items() if name in self.tables}
            recent = replace(state.recent, tables=events)
            return recent.of_users(lambda users: index.rows(users) >= 0).over(stored, ids)

        return [as_of(self.before), as_of(self.after)]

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
