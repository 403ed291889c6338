"""One user's events as plain lists, to hold their records against."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from nextwatch.arrays.columns import ints
from nextwatch.schemas.time import DAY
from nextwatch.tools.inspection.examples import Examples
from nextwatch.tools.inspection.records import Record

_FLOAT32_ERROR = 2**-22


@dataclass(frozen=True)
class Events:
    times: list[int]
    values: list[Any]
    """The video of each, or a search's tokens."""

    def last_before(self, time: int, count: int) -> list[Any]:
        stop = bisect_left(self.times, time)
        return self.values[max(stop - count, 0) : stop]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """By video."""
        places: dict[str, list[int]] = {}
        for place, video in enumerate(self.values):
            places.setdefault(video, []).append(place)
        return places


@dataclass(frozen=True)
class UserLog:
    watches: Events
    impressions: Events
    searches: Events
    cutoff: int
    """The first moment of the user's hold-out."""

    def sources(self, record: Record, split: str) -> list[int]:
        """The watches, or for the ranker the impressions, that a record can have been made from.

        It holds no time, only an age in float32, so there may be several.
        """
        events = self.watches if "label" in record else self.impressions
        places = events.places.get(record.get("label") or record["video"], [])
        if split == "eval":
            return [place for place in places if events.times[place] >= self.cutoff]
        age = record["example_age"] * DAY
        ages = {place: self.cutoff - events.times[place] for place in places}
        return [p for p, own in ages.items() if own > 0 and abs(own - age) <= age * _FLOAT32_ERROR]


class ShardLog:
    def __init__(self, examples: Examples, shard: int) -> None:
        self._timelines = timelines = examples.store.timelines(
            examples.store.activity(shard, *examples.settings.tables)
        )
        self._cutoffs, logged = (
            examples.network.cutoffs(timelines, examples.window),
            timelines.activity.events,
        )
        tables = {"watches": (timelines.watches, timelines.watches["video"])}
        if "impressions" in examples.network.tables:
            tables["impressions"] = (logged["impressions"], logged["impressions"]["video"])
        elif "searches" in logged:
            tables["searches"] = (logged["searches"], timelines.search_tokens)
        self._tables = {
            name: (ints(table["user"]), ints(table["time"]), values)
            for name, (table, values) in tables.items()
        }

    def of(self, user: str) -> UserLog:
        """With no events for a user whom the logs do not have."""
        number = int(self._timelines.activity.index.rows(pa.array([user]))[0])
        events = {name: Events([], []) for name in ("watches", "impressions", "searches")}
        for name, (users, times, values) in self._tables.items():
            start, stop = users.searchsorted([number, number + 1])
            events[name] = Events(times[start:stop].tolist(), values[start:stop].to_pylist())
        return UserLog(**events, cutoff=int(self._cutoffs[number]) if number >= 0 else 0)
