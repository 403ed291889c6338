"""Turns what a caller knows into the same timelines that training read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from nextwatch.features.activity import Activity
from nextwatch.features.moments import Moments
from nextwatch.features.store import Store
from nextwatch.schemas.columns import Column, ColumnType
from nextwatch.schemas.errors import InputError

Id = str | int


@dataclass(frozen=True)
class Request:
    """The lists run from oldest to newest, and happened just before `time`."""

    time: int
    user: Id | None = None
    history: Sequence[Id] = ()
    searches: Sequence[str] = ()
    impressions: Sequence[Id] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    seed_video: Id | None = None

    def __post_init__(self) -> None:
        for name in ("history", "searches", "impressions"):
            if isinstance(values := getattr(self, name), str):
                raise InputError(f"{name}: expected a list, got the text {values!r}")

    def moment(self, store: Store, stored: Activity | None) -> Moments:
        """`stored` is the user's own activity in the bundle, if they have any."""
        config = store.config
        activity = stored
        if not activity or self.history or self.searches or self.impressions or self.attributes:
            activity = self._extend(store, stored)
        events = [table for table in (config.watches, config.impressions) if table]
        context = _named(self.context, [c for t in events for c in t.attributes], "context")
        seed = {} if self.seed_video is None else {"seed_video": [str(self.seed_video)]}
        # What the request adds is put a microsecond apart, after everything that is stored.
        time = self.time + max(len(self.history), len(self.searches), len(self.impressions))
        rows = pa.table({"user": [0], "time": [time], **context, **seed})
        return Moments(store.past(activity), rows)

    def _extend(self, store: Store, stored: Activity | None) -> Activity:
        config = store.config
        user = "" if self.user is None else str(self.user)
        logs = stored.until(self.time).to_logs() if stored else {}
        added = {
            "watches": ("video", self.history),
            "searches": ("query", self.searches),
            "impressions": ("video", self.impressions),
        }
        for name, table in config.tables.items():
            if name in added:
                column, values = added[name]
                times = self.time + np.arange(len(values))
                new = {"user": [user] * len(values), "time": times, column: list(map(str, values))}
                parts = [logs.get(name, table.arrow_schema.empty_table()), pa.table(new)]
                logs[name] = pa.concat_tables(parts, promote_options="permissive")

        known = logs.get("users", pa.table({"user": [user]})).to_pydict()
        given = _named(
            self.attributes, config.users.attributes if config.users else [], "attributes"
        )
        schema = config.users.arrow_schema if config.users else pa.schema({"user": pa.string()})
        columns = {name: (known | given).get(name, [None]) for name in schema.names}
        return Activity.from_logs(logs | {"users": pa.table(columns, schema=schema)})


def _named(given: Mapping[str, Any], columns: list[Column], argument: str) -> dict[str, pa.Array]:
    """Values by the user's column names, as one-row columns under our names."""
    by_source = {column.source: column for column in columns}
    named = {}
    for source, value in given.items():
        if source not in by_source:
            known = ", ".join(by_source) or "none"
            raise InputError(f"{argument}: no column {source!r} was trained on; known: {known}")
        column = by_source[source]
        try:
            named[column.name] = pa.array([_typed(value, column.type)], column.type.arrow)
        except (TypeError, ValueError, OverflowError, pa.ArrowException):
            expected = "a number" if column.type is ColumnType.NUMBER else "text"
            raise InputError(
                f"{argument}: expected {expected} for {source!r}, got {value!r}"
            ) from None
    return named


def _typed(value: Any, type: ColumnType) -> Any:
    """As in the logs, empty text is a missing value."""
    if value is None or value == "":
        return None
    if type is ColumnType.NUMBER:
        return float(value)
    if type is ColumnType.LIST:
        items = value if isinstance(value, list | tuple) else [value]
        return [_typed(item, ColumnType.TEXT) for item in items if item not in (None, "")]
    # Arrow spells it, as it did for the logs: true, and 7 for 7.0.
    return pa.scalar(value).cast(pa.string()).as_py()
