"""Measures the last days of the logs. Days count back from the end, so none is a partial one."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, Ints, flags, floats, ints
from nextwatch.evaluation.data.catalogue import LISTED
from nextwatch.features.log_store import LogStore
from nextwatch.logs.activity import Activity
from nextwatch.logs.tally import LEFT_OUT_FILE
from nextwatch.schemas.columns import Column, ColumnType
from nextwatch.schemas.profile import Measure, Profile, TableProfile
from nextwatch.schemas.time import DAY
from nextwatch.storage.parquet import read_parquet

DAYS = 15
"""The newest, and two of each weekday before it."""

_Values = tuple[Literal["share", "scale"], str, Any, Flags | None]
"""A kind and a subject, a value for each row, and which rows count if not all."""


def profile_shard(store: LogStore, activity: Activity) -> Profile:
    config, tables = store.config, {}
    for name, events in activity.events.items():
        days = (store.as_of - 1 - ints(events["time"])) // DAY
        if days.max(initial=0) >= DAYS:
            events, days = events.filter(days < DAYS), days[days < DAYS]
        values = [*_columns(config.tables[name].wanted, events)]
        if name == "watches" and config.videos:
            listed = store.catalogue.mentions(events["video"])
            values.append(("share", LISTED, listed, None))
        if name == "watches" and config.users and config.users.attributes:
            described = activity.has_attributes[ints(events["user"])]
            values.append(("share", "a user who is in users", described, None))
        tables[name] = _by_day(values, days, DAYS)
    if config.users:
        tables["users"] = profile_rows(
            config.users.wanted, activity.users.filter(activity.has_attributes)
        )
    return Profile(tables=tables)


def whole_profile(store: LogStore, shards: Iterable[Profile]) -> Profile:
    parts = [shard.tables for shard in shards]
    tables = {name: reduce(_added, (part[name] for part in parts)) for name in parts[0]}
    # Rows past max_user_events were in the export, which is what is judged.
    left_out = read_parquet(store.folder / LEFT_OUT_FILE)
    times = ints(left_out["time"])
    days = (store.as_of - 1 - times) // DAY
    within = (days >= 0) & (days < DAYS) & (times >= (store.start or times.min(initial=0)))
    for name in left_out["table"].unique().to_pylist():
        own = within & flags(pc.equal(left_out["table"], name))
        added = np.bincount(days[own], ints(left_out["rows"])[own], DAYS).astype(np.int64)
        tables[name].rows = (added + tables[name].rows).tolist()
    if store.config.videos:
        tables["videos"] = profile_rows(store.config.videos.wanted, store.catalogue.videos)
    return Profile(tables=tables)


def _columns(columns: list[Column], rows: pa.Table) -> Iterator[_Values]:
    for column in columns:
        values, named = rows[column.name], f"{column.source!r}"
        if column.type is ColumnType.LIST:
            filled = ints(pc.list_value_length(values)) > 0
            yield "share", f"a value in {named}", filled, None
        elif not column.required:
            yield "share", f"a value in {named}", flags(values.is_valid()), None
        if column.type is ColumnType.FLAG:
            yield "share", f"{named} true", flags(values), None
            yield "share", f"{named} false", ~flags(values), None
        if column.type in (ColumnType.NUMBER, ColumnType.DURATION):
            sizes = np.abs(floats(values))
            yield "scale", named, np.log(np.where(sizes > 0, sizes, 1)), sizes > 0


def profile_rows(columns: list[Column], rows: pa.Table) -> TableProfile:
    return _by_day(_columns(columns, rows), np.zeros(len(rows), np.int64), 1)


def _by_day(measured: Iterable[_Values], days: Ints, length: int) -> TableProfile:
    rows = np.bincount(days, minlength=length).tolist()
    measures = [
        Measure(
            kind=kind,
            subject=subject,
            totals=np.bincount(days, values, length).tolist(),
            counts=rows if counted is None else np.bincount(days[counted], None, length).tolist(),
        )
        for kind, subject, values, counted in measured
    ]
    return TableProfile(rows=rows, measures=measures)


def _added(one: TableProfile, other: TableProfile) -> TableProfile:
    def add(first: list[Any], second: list[Any]) -> list[Any]:
        return [a + b for a, b in zip(first, second, strict=True)]

    measures = [
        a.model_copy(update={"totals": add(a.totals, b.totals), "counts": add(a.counts, b.counts)})
        for a, b in zip(one.measures, other.measures, strict=True)
    ]
    return TableProfile(rows=add(one.rows, other.rows), measures=measures)
