"""Everything that some users did, in order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import (
    Flags,
    Ints,
    contiguous,
    exploded,
    flags,
    ints,
    offsets,
    stacked,
    take_or_null,
)
from nextwatch.arrays.ids import IdIndex
from nextwatch.arrays.ordering import sort_events
from nextwatch.storage.parquet import read_parquet, write_parquet

EVENT_TABLES = ("watches", "impressions", "searches")
EARLIER = "earlier"
"""A further table of events: each video that a user played before the watches that are kept."""
_LARGEST_DICTIONARY = 8 << 20


@dataclass(frozen=True)
class Activity:
    users: pa.Table
    """One row for each user, with their attributes, sorted by id. The row is the user's number."""
    events: Mapping[str, pa.Table]
    """By table, sorted by user and time. `user` holds the user's number."""

    @classmethod
    def from_logs(cls, tables: Mapping[str, pa.Table]) -> "Activity":
        """From tables with user ids, in any order and with any duplicate events."""
        mentioned = [contiguous(table["user"]) for table in tables.values()]
        encoded = pa.concat_arrays(mentioned).dictionary_encode()
        by_id = ints(pc.sort_indices(encoded.dictionary))
        numbers = np.argsort(by_id).astype(np.int32)[ints(encoded.indices)]
        numbers_by_table = np.split(numbers, np.cumsum([len(ids) for ids in mentioned])[:-1])

        ids = encoded.dictionary.take(by_id)
        users = pa.table({"user": ids})
        if "users" in tables:
            known = tables["users"]
            users = with_users(take_or_null(known, IdIndex(known["user"]).rows(ids)), ids)
        events = {
            name: sort_events(with_users(table, users_of_table))
            for (name, table), users_of_table in zip(tables.items(), numbers_by_table, strict=True)
            if name != "users"
        }
        return cls(users, events)

    @classmethod
    def joined(cls, parts: Sequence["Activity"]) -> "Activity":
        """Their users one after another, and so neither sorted nor distinct."""
        firsts, events = offsets(np.array([len(part.users) for part in parts]))[:-1], {}
        for name in dict.fromkeys(name for part in parts for name in part.events):
            table = stacked([part.events[name] for part in parts if name in part.events])
            shifts = firsts.repeat([len(part.events.get(name, ())) for part in parts])
            events[name] = with_users(table, (ints(table["user"]) + shifts).astype(np.int32))
        return cls(stacked([part.users for part in parts]), events)

    @classmethod
    def read(
        cls, folder: Path, tables: list[str], read: Callable[[Path], pa.Table] = read_parquet
    ) -> "Activity":
        """Those of `tables` that hold events."""

        def read_table(name: str) -> pa.Table:
            return read(folder / f"{name}.parquet").combine_chunks()

        events = {name: read_table(name) for name in tables if name in (*EVENT_TABLES, EARLIER)}
        return cls(read_table("users"), events)

    def write(self, folder: Path) -> None:
        write_parquet(
            self.users, folder / "users.parquet", use_dictionary=False, write_statistics=False
        )
        for name, table in self.events.items():
            # The quickest to read again, which every stage and every update does.
            write_parquet(
                table,
                folder / f"{name}.parquet",
                use_dictionary=[own.name for own in table.schema if own.type == pa.string()],
                dictionary_pagesize_limit=_LARGEST_DICTIONARY,
                column_encoding=dict.fromkeys(("user", "time"), "DELTA_BINARY_PACKED"),
                write_statistics=False,
            )

    def until(self, as_of: int, start: int | None = None) -> "Activity":
        """Watches before `start` join the `EARLIER` ones, if those were read."""

        def within(table: pa.Table, start: int | None) -> pa.Table:
            keep = ints(table["time"]) < as_of
            if start is not None:
                keep &= ints(table["time"]) >= start
            return table if keep.all() else table.filter(keep)

        events = {name: within(table, start) for name, table in self.events.items()}
        if start is not None and (earlier := self.events.get(EARLIER)) is not None:
            plays = self.events["watches"].select(earlier.column_names)
            events[EARLIER] = sort_events(
                once_each([earlier, plays.filter(ints(plays["time"]) < start)])
            )
        return Activity(self.users, events)

    def without_strangers(self) -> "Activity":
        """Drops the users who have no event and no attribute, as `until` may leave them."""
        known = self.is_present.copy()
        if EARLIER in self.events:
            known[ints(self.events[EARLIER]["user"])] = True
        return self.only(known)

    @cached
    def is_present(self) -> Flags:
        """[users], whether more is known of each than what they watched long ago."""
        known = self.has_attributes.copy()
        for name in self.events.keys() - {EARLIER}:
            known[ints(self.events[name]["user"])] = True
        return known

    def only(self, chosen: Flags) -> "Activity":
        """`chosen` is [users]."""
        numbers, events = (chosen.cumsum() - 1).astype(np.int32), {}
        for name, table in self.events.items():
            own = chosen[ints(table["user"])]
            table = table if own.all() else table.filter(own)
            events[name] = with_users(table, numbers[ints(table["user"])])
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
            events[name] = with_users(part, (ints(part["user"]) - first).astype(np.int32))
        return Activity(self.users[first:stop], events)

    def parts(self, events: int) -> Iterator["Activity"]:
        """Whole users in groups of about that many events, to bound the memory of what follows."""
        sizes_before = np.sum([*self._starts.values(), np.arange(len(self.users) + 1)], axis=0)
        _, firsts = np.unique(sizes_before[:-1] // events, return_index=True)
        for first, stop in zip(firsts, [*firsts[1:], len(self.users)], strict=False):
            yield self.of_users(int(first), int(stop))

    @cached
    def _starts(self) -> dict[str, Ints]:
        """By table, the row at which each user's events start. [users + 1]"""
        numbers = np.arange(len(self.users) + 1)
        return {name: ints(t["user"]).searchsorted(numbers) for name, t in self.events.items()}


def once_each(plays: list[pa.Table]) -> pa.Table:
    """A row for each user and video, with its last time and its longest play."""
    joined = pa.concat_tables(plays)
    if "watch_time" in joined.column_names:  # A play of unknown length counts as a watch.
        longest = joined["watch_time"].fill_null(np.iinfo(np.int64).max)
        joined = joined.drop(["watch_time"]).append_column("watch_time", longest)
    most = [name for name in joined.column_names if name not in ("user", "video")]
    merged = joined.group_by(["user", "video"], use_threads=False).aggregate(
        [(name, "max") for name in most]
    )
    return merged.rename_columns(["user", "video", *most]).select(plays[0].column_names)


def shard_folder(logs: Path, shard: int) -> Path:
    return logs / f"shard-{shard:05d}"


def with_users(table: pa.Table, users: object) -> pa.Table:
    column = pa.array(users) if isinstance(users, np.ndarray) else users
    return table.set_column(table.schema.get_field_index("user"), "user", column)
