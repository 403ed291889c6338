"""How each video has been doing lately, over all users.

Days count back from the end of the data, so that a request just after it sees the newest one. A
moment sees only days that were complete by then, and so never its own outcome.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Floats, Ints, flags, floats, ints
from nextwatch.arrays.ids import id_hash
from nextwatch.arrays.totals import summed
from nextwatch.features.timeline import Timeline
from nextwatch.schemas.time import DAY, MILLISECOND, SECOND
from nextwatch.storage.parquet import read_parquet

STATS_FILE = "video_stats.parquet"
PRIOR_IMPRESSIONS = 20
"""A video's rates start at everyone's, which weigh as much as this many of its own impressions."""

_AMOUNTS = ["impressions", "clicks", "watch_ms"]


def daily_totals(outcomes: pa.Table, as_of: int) -> pa.Table:
    """Impressions, clicks and watch time by `video` and `day`, which is the day's last moment."""
    days_before_end = (as_of - 1 - ints(outcomes["settled"])) // DAY
    rows = {
        "video": outcomes["video"],
        "day": as_of - 1 - days_before_end * DAY,
        "impressions": np.ones(len(outcomes), np.int64),
        "clicks": flags(outcomes["clicked"]).astype(np.int64),
        "watch_ms": (np.nan_to_num(floats(outcomes["watch_time"])) // MILLISECOND).astype(np.int64),
    }
    return merge_totals([pa.table(rows).filter(days_before_end >= 0)])


def merge_totals(totals: Iterable[pa.Table]) -> pa.Table:
    return summed(totals, by=["video", "day"])


@dataclass(frozen=True)
class Engagement:
    """[videos] each, NaN where the window holds no impression of any video."""

    exposure: Floats
    """The video's share of all impressions. Unlike a count, it does not drift with traffic."""
    click_rate: Floats
    seconds_per_impression: Floats


class VideoStats:
    def __init__(self, totals: pa.Table) -> None:
        totals = totals.sort_by("day")
        days, amounts = ints(totals["day"]), {name: ints(totals[name]) for name in _AMOUNTS}
        self._by_video = Timeline(id_hash(totals["video"]), days, **amounts)
        distinct_days, firsts = np.unique(days, return_index=True)
        daily = {name: np.add.reduceat(amount, firsts) for name, amount in amounts.items()}
        self._overall = Timeline(np.zeros_like(distinct_days), distinct_days, **daily)

    @classmethod
    def read(cls, folder: Path) -> "VideoStats":
        return cls(read_parquet(folder / STATS_FILE))

    def engagement(self, videos: pa.Array, times: Ints, within: int) -> Engagement:
        own = self._by_video.before(id_hash(videos), times, within)
        overall = self._overall.before(np.zeros_like(times), times, within)
        impressions = np.where(overall.count > 0, overall.total("impressions"), np.nan)

        def per_impression(amount: str) -> Floats:
            prior = PRIOR_IMPRESSIONS * overall.total(amount) / impressions
            return (own.total(amount) + prior) / (own.total("impressions") + PRIOR_IMPRESSIONS)

        return Engagement(
            exposure=own.total("impressions") / impressions,
            click_rate=per_impression("clicks"),
            seconds_per_impression=per_impression("watch_ms") * MILLISECOND / SECOND,
        )
