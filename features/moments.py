"""The points at which features are computed: training examples, test cases and requests alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import (
    Flags,
    Floats,
    Hashes,
    Ints,
    contiguous,
    exploded,
    flags,
    ints,
    positions,
    stacked,
)
from nextwatch.arrays.ids import id_hash, pair_hash, scramble
from nextwatch.features.timeline import Span
from nextwatch.features.timelines import Timelines
from nextwatch.features.video_stats import Engagement
from nextwatch.logs.activity import Activity, with_users
from nextwatch.schemas.settings import Settings
from nextwatch.schemas.time import parse_duration

_LEAD_WATCHES = 4
"""As one, a lead would be drowned by the few watches before it."""


@dataclass(frozen=True)
class Moments:
    timelines: Timelines
    rows: pa.Table
    """For each moment the `user` number and `time`, and whatever else is known at it: `video`,
    context, `seed_video`, `source`, `score`, and for a training example `example_age`. A `lead` is
    a video that the list should follow from, whatever else the user has been watching."""

    @classmethod
    def joined(cls, parts: Sequence["Moments"]) -> "Moments":
        """From parts that each have one moment of one user, and differ in nothing else."""
        if len(parts) == 1:
            return parts[0]
        activity = Activity.joined([part.timelines.activity for part in parts])
        rows = with_users(stacked([part.rows for part in parts]), np.arange(len(parts)))
        return replace(
            parts[0], timelines=replace(parts[0].timelines, activity=activity), rows=rows
        )

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints) -> "Moments":
        return replace(self, rows=self.rows.take(rows))

    def batches(self, size: int) -> Iterator["Moments"]:
        for start in range(0, len(self), size):
            yield replace(self, rows=self.rows.slice(start, size))

    def under(self, config: Settings) -> "Moments":
        """As a model that was trained with other settings would see them."""
        same = config is self.timelines.config
        return self if same else replace(self, timelines=replace(self.timelines, config=config))

    def with_columns(self, **columns: object) -> "Moments":
        held = dict(zip(self.rows.column_names, self.rows.columns, strict=True))
        return replace(self, rows=pa.table(held | columns))

    @cached
    def users(self) -> Ints:
        return ints(self.rows["user"])

    @cached
    def times(self) -> Ints:
        return ints(self.rows["time"])

    @cached
    def user_ids(self) -> pa.Array:
        return contiguous(self.timelines.activity.users["user"].take(self.users))

    @cached
    def watched(self) -> Span:
        """Everything that the user had watched."""
        return self.timelines.watches_by_user.before(self.users, self.times)

    @cached
    def has_lead(self) -> Flags:
        is_known = "lead" in self.rows.column_names
        return flags(self.rows["lead"].is_valid()) if is_known else np.zeros(len(self), np.bool_)

    @cached
    def videos(self) -> pa.Table:
        """The catalogue's row for each moment's video."""
        return self.timelines.catalogue.describe(self.rows["video"])

    @cached
    def shown(self) -> Span:
        """The user's earlier impressions of each moment's video."""
        return self.timelines.impressions_by_video.before(self.user_and_video, self.times)

    @cached
    def user_and_video(self) -> Hashes:
        return pair_hash(self.users, self.rows["video"])

    @cached
    def user_and_channel(self) -> Hashes:
        return pair_hash(self.users, self.videos["channel"])

    @cached
    def user_and_topics(self) -> tuple[Ints, Hashes]:
        """For each topic of each moment's video, the moment and the pair."""
        moments, topics = exploded(self.videos["topics"])
        return moments, pair_hash(self.users[moments], topics)

    @cached
    def engagement(self) -> Engagement:
        assert self.timelines.stats
        within = parse_duration(self.timelines.ranker.recent)
        return self.timelines.stats.engagement(self.rows["video"], self.times, within)

    def lots(self) -> Floats:
        """In [0, 1], by each moment's user and its place among theirs. Users must be in order."""
        users = id_hash(self.timelines.activity.users["user"])[self.users]
        return np.asarray(scramble(scramble(users) ^ scramble(positions(self.users))) / 2.0**64)

    def history(self, most: int) -> pa.Array:
        """A list of each moment's latest watches, oldest first. A lead counts as the last few."""
        watched = self.watched.last(most).gather(self.timelines.watches["video"])
        if not self.has_lead.any():
            return watched
        pairs = zip(watched.to_pylist(), self.rows["lead"].to_pylist(), strict=True)
        led = [own if lead is None else [*own, *[lead] * _LEAD_WATCHES] for own, lead in pairs]
        return pa.array([own[-most:] for own in led], watched.type)

    def seen(self) -> tuple[Ints, pa.Array]:
        """Every watched video, with the moment at which it is one."""
        moments = np.repeat(np.arange(len(self)), self.watched.count)
        return moments, contiguous(self.timelines.watches["video"].take(self.watched.rows))

    def ever_seen(self) -> tuple[Ints, pa.Array]:
        """The same, with those from before the window."""
        moments, videos = self.seen()
        if not (earlier := self.timelines.earlier_watches):
            return moments, videos
        span = self.timelines.earlier_by_user.before(self.users, self.times)
        return (
            np.append(moments, np.repeat(np.arange(len(self)), span.count)),
            pa.concat_arrays([videos, contiguous(earlier["video"].take(span.rows))]),
        )
