"""What updates have read since a run. It lies over the run's shards, which stay as they are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Flags, Ints, contiguous, ints, offsets, take_or_null
from nextwatch.arrays.ids import IdIndex, shard_of
from nextwatch.arrays.ordering import sort_events
from nextwatch.logs.activity import EARLIER, EVENT_TABLES, Activity, once_each, with_users
from nextwatch.schemas.time import HOUR
from nextwatch.storage.parquet import write_parquet

RECENT_FOLDER = "recent"
USERS = "users"


@dataclass(frozen=True)
class Recent:
    most_events: int
    """Of one user in one table."""
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    """With user ids. Events join the run's, and `users` replaces all attributes."""
    cleared: Mapping[str, Ints] = field(default_factory=dict)
    """By table, the hours since 1970 whose files have changed. The run's events there are void."""

    @classmethod
    def read(cls, most_events: int, read: Callable[[str], pa.Table | None]) -> "Recent":
        """`read` takes a path below the logs, and gives None where there is no such file."""

        def found(suffix: str) -> dict[str, pa.Table]:
            names = (*EVENT_TABLES, EARLIER, USERS)
            tables = {name: read(f"{RECENT_FOLDER}/{name}{suffix}.parquet") for name in names}
            return {name: table for name, table in tables.items() if table is not None}

        cleared = {name: ints(table["hour"]) for name, table in found("-cleared").items()}
        return cls(most_events, found(""), cleared)

    def write(self, logs: Path, since: "Recent") -> None:
        """Only what is not as it was in `since`."""
        for name, table in self.tables.items():
            if table is not since.tables.get(name):
                write_parquet(table, logs / RECENT_FOLDER / f"{name}.parquet")
        for name, hours in self.cleared.items():
            write_parquet(
                pa.table({"hour": hours}), logs / RECENT_FOLDER / f"{name}-cleared.parquet"
            )

    def with_events(self, name: str, events: pa.Table, cleared: Ints) -> "Recent":
        """`events` are all that there are in the `cleared` hours, and any more in others."""
        if not len(events) and not len(cleared):
            return self
        held = self.tables.get(name, events[:0])
        tables = {name: pa.concat_tables([held.filter(~in_hours(held, cleared)), events])}
        hours = {name: np.union1d(self.cleared.get(name, cleared), cleared)} if len(cleared) else {}
        return replace(self, tables={**self.tables, **tables}, cleared={**self.cleared, **hours})

    def with_users(self, users: pa.Table) -> "Recent":
        return replace(self, tables={**self.tables, USERS: users})

    def by_shard(self, shards: int) -> list["Recent"]:
        parts: list[dict[str, pa.Table]] = [{} for _ in range(shards)]
        for name, table in self.tables.items():
            shard = shard_of(table["user"], shards)
            table, bounds = table.take(np.argsort(shard)), offsets(np.bincount(shard, None, shards))
            for part, (start, stop) in zip(parts, pairwise(bounds), strict=True):
                part[name] = table[start:stop]
        return [replace(self, tables=part) for part in parts]

    def of_users(self, chosen: Callable[[pa.ChunkedArray], Flags]) -> "Recent":
        tables = {name: own.filter(chosen(own["user"])) for name, own in self.tables.items()}
        return replace(self, tables=tables)

    def over(self, stored: Activity, ids: pa.Array | None = None) -> Activity:
        """`stored` as a run would now store it. `ids` are further users to give a number."""
        known = contiguous(stored.users["user"])
        tables = {n: own for n, own in self.tables.items() if n in (*stored.events, USERS)}
        mentioned = [known[:0] if ids is None else ids, *(own["user"] for own in tables.values())]
        ids = pa.concat_arrays([known.drop_null(), *map(contiguous, mentioned)]).unique().sort()
        index, attributes = IdIndex(ids), tables.get(USERS, stored.users)
        numbers, events = index.rows(known).astype(np.int32), {}
        for name, table in stored.events.items():
            if name in self.cleared:
                table = table.filter(~in_hours(table, self.cleared[name]))
            events[name] = table = with_users(table, numbers[ints(table["user"])])
            if len(added := tables.get(name, ())):
                added = with_users(added, index.rows(added["user"]).astype(np.int32))
                events[name] = _joined(name, table, added, len(ids))
        users = take_or_null(attributes, IdIndex(attributes["user"]).rows(ids))
        return Activity(with_users(users, ids), self._trimmed(events))

    def _trimmed(self, events: dict[str, pa.Table]) -> dict[str, pa.Table]:
        for name in events.keys() & EVENT_TABLES:
            users = ints(events[name]["user"])
            if np.bincount(users).max(initial=0) > self.most_events:
                is_old = (
                    users.searchsorted(users, "right") - np.arange(len(users)) > self.most_events
                )
                if name == "watches" and (earlier := events.get(EARLIER)) is not None:
                    plays = events[name].select(earlier.column_names).filter(is_old)
                    events[EARLIER] = sort_events(once_each([earlier, plays]))
                events[name] = events[name].filter(~is_old)
        return events


def in_hours(events: pa.Table, hours: Ints) -> Flags:
    return np.isin(ints(events["time"]) // HOUR, hours)


def _joined(name: str, stored: pa.Table, added: pa.Table, users: int) -> pa.Table:
    """Only what follows each user's first added event is sorted again."""
    if name == EARLIER:
        return sort_events(once_each([stored, added]))
    firsts = np.full(users, np.iinfo(np.int64).max)
    np.minimum.at(firsts, ints(added["user"]), ints(added["time"]))
    follows = ints(stored["time"]) >= firsts[ints(stored["user"])]
    tail = sort_events(pa.concat_tables([stored.filter(follows), added]))
    both = pa.concat_tables([stored.filter(~follows), tail])
    return both.take(np.argsort(ints(both["user"]), kind="stable")).combine_chunks()
