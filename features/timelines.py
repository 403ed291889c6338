"""The timelines that features are read from, each built when first needed."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import exploded, flags, ints
from nextwatch.arrays.ids import pair_hash
from nextwatch.features.outcomes import with_outcomes
from nextwatch.features.search_tokens import search_tokens
from nextwatch.features.timeline import Timeline
from nextwatch.features.video_stats import VideoStats
from nextwatch.features.watches import long_enough, watches_among
from nextwatch.logs.activity import EARLIER, Activity
from nextwatch.logs.catalogue import Catalogue
from nextwatch.schemas.sections import Examples, RankerSignals, Serving
from nextwatch.schemas.settings import (
    CandidateFeatures,
    ListSettings,
    RankerFeatures,
    Settings,
)


@dataclass(frozen=True)
class Timelines:
    """Some users' activity, with what is known about the videos."""

    activity: Activity
    catalogue: Catalogue
    config: Settings
    stats: VideoStats | None = None
    outcomes_until: int | None = None
    """A request says what was shown from this moment on, but not what came of it."""

    @property
    def examples(self) -> Examples:
        return self.config.require(CandidateFeatures).examples

    @property
    def ranker(self) -> RankerSignals:
        return self.config.require(RankerFeatures).ranker

    @property
    def serving(self) -> Serving:
        return self.config.require(ListSettings).serving

    @property
    def plays(self) -> pa.Table:
        return self.activity.events["watches"]

    @cached
    def watches(self) -> pa.Table:
        return watches_among(self.plays, self.config.watches, self.catalogue)

    @cached
    def earlier_watches(self) -> pa.Table | None:
        """From before the window. They are no features, and only keep a video from its user."""
        plays = self.activity.events.get(EARLIER)
        return long_enough(plays, self.config.watches, self.catalogue) if plays else None

    @cached
    def impressions(self) -> pa.Table:
        assert self.config.impressions
        logged = self.activity.events["impressions"]
        return with_outcomes(logged, self.plays, self.config.impressions)

    @cached
    def search_tokens(self) -> pa.Array:
        return search_tokens(self.activity.events["searches"]["query"])

    @cached
    def watches_by_user(self) -> Timeline:
        return _by_user(self.watches)

    @cached
    def earlier_by_user(self) -> Timeline:
        return _by_user(self.earlier_watches)

    @cached
    def searches_by_user(self) -> Timeline:
        return _by_user(self.activity.events["searches"])

    @cached
    def outcomes_by_user(self) -> Timeline:
        """Each impression from the time when its outcome was known."""
        impressions = self.impressions
        if self.outcomes_until is not None:
            impressions = impressions.filter(ints(impressions["time"]) < self.outcomes_until)
        return Timeline(
            ints(impressions["user"]),
            ints(impressions["settled"]),
            clicks=flags(impressions["clicked"]).astype(np.int64),
            watch_time=ints(impressions["watch_time"]),
        )

    @cached
    def impressions_by_video(self) -> Timeline:
        impressions = self.activity.events["impressions"]
        return _by_user_and(impressions, impressions["video"])

    @cached
    def watches_by_video(self) -> Timeline:
        return _by_user_and(self.watches, self.watches["video"])

    @cached
    def watches_by_channel(self) -> Timeline:
        return _by_user_and(self.watches, self._watched_videos["channel"])

    @cached
    def plays_by_channel(self) -> Timeline:
        return _by_user_and(
            self.plays, self.catalogue.describe(self.plays["video"], "channel")[0], "watch_time"
        )

    @cached
    def watches_by_topic(self) -> Timeline:
        return _by_user_and(self.watches, self._watched_videos["topics"])

    @cached
    def _watched_videos(self) -> pa.Table:
        columns = {"channel", "topics"} & set(self.catalogue.videos.schema.names)
        return self.catalogue.describe(self.watches["video"], *columns)


def _by_user(events: pa.Table) -> Timeline:
    return Timeline(ints(events["user"]), ints(events["time"]))


def _by_user_and(events: pa.Table, keys: pa.ChunkedArray, *amounts: str) -> Timeline:
    """An event counts once under each of its keys, and not at all if it has none."""
    rows, each_key = exploded(keys)
    if pa.types.is_list(keys.type):
        distinct = np.sort(np.unique(pair_hash(rows, each_key), return_index=True)[1])
        rows, each_key = rows[distinct], each_key.take(distinct)
    return Timeline(
        pair_hash(ints(events["user"])[rows], each_key),
        ints(events["time"])[rows],
        **{amount: ints(events[amount])[rows] for amount in amounts},
    )
