"""Turns what a caller knows into the same timelines that training read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import stacked
from nextwatch.features.log_store import LogStore
from nextwatch.features.moments import Moments
from nextwatch.logs.activity import Activity, with_users
from nextwatch.schemas.time import parse_moment
from nextwatch.serving.arguments import as_id, id_list, named


@dataclass(frozen=True)
class Request:
    """The lists run from oldest to newest, and happened just before `time`."""

    time: int
    user: str | None = None
    history: Sequence[str] = ()
    searches: Sequence[str] = ()
    impressions: Sequence[str] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    seed_video: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], usual_time: datetime) -> "Request":
        """From a caller's arguments of the same names."""

        def id_of(name: str) -> str | None:
            return None if given[name] is None else as_id(given[name], name)

        return cls(
            time=parse_moment(given["time"] or usual_time, "time"),
            user=id_of("user"),
            history=id_list(given["history"], "history"),
            searches=id_list(given["searches"], "searches"),
            impressions=id_list(given["impressions"], "impressions"),
            attributes=given["attributes"] or {},
            context=given["context"] or {},
            seed_video=id_of("seed_video"),
        )

    def moment(self, store: LogStore, stored: Activity | None) -> Moments:
        """`stored` is the user's own activity in the bundle, if they have any."""
        config = store.config
        activity = stored
        if not activity or self.history or self.searches or self.impressions or self.attributes:
            activity = self._extend(store, stored)
        events = [table for table in (config.watches, config.impressions) if table]
        context = named(self.context, [c for t in events for c in t.attributes], "context")
        seed = {} if self.seed_video is None else {"seed_video": [self.seed_video]}
        # What the request adds is put a microsecond apart, after everything that is stored.
        time = self.time + max(len(self.history), len(self.searches), len(self.impressions))
        rows = pa.table({"user": [0], "time": [time], **context, **seed})
        timelines = store.timelines(activity)
        return Moments(
            replace(timelines, outcomes_until=self.time) if self.impressions else timelines, rows
        )

    def _extend(self, store: LogStore, stored: Activity | None) -> Activity:
        events = dict(stored.until(self.time).events) if stored else {}
        added = {
            "watches": ("video", self.history),
            "searches": ("query", self.searches),
            "impressions": ("video", self.impressions),
        }
        for name, table in store.config.tables.items():
            if name not in added:
                continue
            if name not in events:
                events[name] = with_users(table.arrow_schema.empty_table(), np.zeros(0, np.int32))
            column, values = added[name]
            if values:
                new = {
                    "user": np.zeros(len(values), np.int32),
                    "time": self.time + np.arange(len(values)),
                    column: pa.array(values, pa.string()),
                }
                events[name] = stacked([events[name], pa.table(new)])
        if stored and not self.attributes:
            return Activity(stored.users, events)

        users = store.config.users
        known = stored.users.to_pydict() if stored else {"user": [self.user or ""]}
        known |= named(self.attributes, users.attributes if users else [], "attributes")
        schema = users.arrow_schema if users else pa.schema({"user": pa.string()})
        columns = {name: known.get(name, [None]) for name in schema.names}
        return Activity(pa.table(columns, schema=schema), events)
