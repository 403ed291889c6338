"""Everything that some users did, in order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.features.arrays import Flags, Ints, contiguous, exploded, flags, ints, take_or_null
from nextwatch.features.cached import cached
from nextwatch.features.ids import IdIndex
from nextwatch.features.ordering import one_row_per_id, sort_events
from nextwatch.features.parquet import read_parquet, write_parquet

EVENT_TABLES = ("watches", "impressions", "searches")


@dataclass(frozen=True)
class Activity:
    users: pa.Table
    """One row for each user, with their attributes, sorted by id. The row is the user's number."""
    events: Mapping[str, pa.Table]
    """By table, sorted by user and time. `user` holds the user's number."""

    @classmethod
    def from_logs(cls, tables: Mapping[str, pa.Table]) -> "Activity":
        """From tables with user ids, in any order and with any duplicates."""
        mentioned = [contiguous(table["user"]) for table in tables.values()]
        encoded = pa.concat_arrays(mentioned).dictionary_encode()
        by_id = ints(pc.sort_indices(encoded.dictionary))
        numbers = np.argsort(by_id).astype(np.int32)[ints(encoded.indices)]
        numbers_by_table = np.split(numbers, np.cumsum([len(ids) for ids in mentioned])[:-1])

        ids = encoded.dictionary.take(by_id)
        users = pa.table({"user": ids})
        if "users" in tables:
            known = one_row_per_id(tables["users"], "user")
            users = _with_users(take_or_null(known, IdIndex(known["user"]).rows(ids)), ids)
        events = {
            name: sort_events(_with_users(table, users_of_table))
            for (name, table), users_of_table in zip(tables.items(), numbers_by_table, strict=True)
            if name in EVENT_TABLES
        }
        return cls(users, events)

    @classmethod
    def read(cls, folder: Path, tables: list[str]) -> "Activity":
        """Those of `tables` that hold events."""

        def read_table(name: str) -> pa.Table:
            return read_parquet(folder / f"{name}.parquet").combine_chunks()

        events = {name: read_table(name) for name in tables if name in EVENT_TABLES}
        return cls(read_table("users"), events)

    def write(self, folder: Path) -> None:
        for name, table in {"users": self.users, **self.events}.items():
            write_parquet(
                table, folder / f"{name}.parquet", use_dictionary=False, write_statistics=False
            )

    def until(self, as_of: int, start: int | None = None) -> "Activity":
        def earlier(table: pa.Table) -> pa.Table:
            keep = ints(table["time"]) < as_of
            if start is not None:
                keep &= ints(table["time"]) >= start
            return table if keep.all() else table.filter(keep)

        return Activity(self.users, {name: earlier(table) for name, table in self.events.items()})

    def without_strangers(self) -> "Activity":
        """Drops the users who have no event and no attribute, as `until` may leave them."""
        known = self.has_attributes.copy()
        for table in self.events.values():
            known[ints(table["user"])] = True
        return self.only(known)

    def only(self, chosen: Flags) -> "Activity":
        """`chosen` is [users]."""
        numbers, events = (chosen.cumsum() - 1).astype(np.int32), {}
        for name, table in self.events.items():
            own = chosen[ints(table["user"])]
            table = table if own.all() else table.filter(own)
            events[name] = _with_users(table, numbers[ints(table["user"])])
        return Activity(self.users.filter(chosen), events)

    @cached
    def has_attributes(self) -> Flags:
        """[users]"""
        known = np.zeros(len(self.users), np.bool_)
        for column in self.users.drop(["user"]).columns:
            known[
                exploded(column)[0] if pa.types.is_list(column.type) else flags(column.is_valid())
            ] = True
        return known

    @cached
    def index(self) -> IdIndex:
        return IdIndex(self.users["user"])

    def prepare_look_ups(self) -> None:
        """Builds now what the first look-up of a user would."""
        _ = self.index, self._starts

    def of_users(self, first: int, stop: int) -> "Activity":
        """The users with numbers from `first` up to `stop`, numbered from zero."""
        events = {}
        for name, table in self.events.items():
            part = table[self._starts[name][first] : self._starts[name][stop]]
            events[name] = _with_users(part, (ints(part["user"]) - first).astype(np.int32))
        return Activity(self.users[first:stop], events)

    def parts(self, events: int) -> Iterator["Activity"]:
        """Whole users in groups of about that many events, to bound the memory of what follows."""
        sizes_before = np.sum([*self._starts.values(), np.arange(len(self.users) + 1)], axis=0)
        _, firsts = np.unique(sizes_before[:-1] // events, return_index=True)
        for first, stop in zip(firsts, [*firsts[1:], len(self.users)], strict=False):
            yield self.of_users(int(first), int(stop))

    def to_logs(self) -> dict[str, pa.Table]:
        """The reverse of `from_logs`."""
        ids = self.users["user"]
        events = {name: _with_users(t, ids.take(t["user"])) for name, t in self.events.items()}
        return {"users": self.users, **events}

    @cached
    def _starts(self) -> dict[str, Ints]:
        """By table, the row at which each user's events start. [users + 1]"""
        numbers = np.arange(len(self.users) + 1)
        return {name: ints(t["user"]).searchsorted(numbers) for name, t in self.events.items()}


def shard_folder(logs: Path, shard: int) -> Path:
    return logs / f"shard-{shard:05d}"


def _with_users(table: pa.Table, users: object) -> pa.Table:
    column = pa.array(users) if isinstance(users, np.ndarray) else users
    return table.set_column(table.schema.get_field_index("user"), "user", column)
