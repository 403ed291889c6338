"""How each video has been doing lately, over all users.

A moment sees only the days, in UTC, that were complete by then, and so never its own outcome. The
last day ends with the data, so that a request just after it sees everything.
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
from nextwatch.logs.recent import RECENT_FOLDER
from nextwatch.schemas.time import DAY, MILLISECOND, SECOND
from nextwatch.storage.files import is_file
from nextwatch.storage.parquet import read_parquet

STATS_FILE = "video_stats.parquet"
PRIOR_IMPRESSIONS = 20
"""A video's rates start at everyone's, which weigh as much as this many of its own impressions."""

_AMOUNTS = ["impressions", "clicks", "watch_ms"]


def daily_totals(outcomes: pa.Table, as_of: int) -> pa.Table:
    """Impressions, clicks and watch time by `video` and `day`, which is the day's last moment."""
    settled = ints(outcomes["settled"])
    rows = {
        "video": outcomes["video"],
        "day": (settled // DAY + 1) * DAY - 1,
        "impressions": np.ones(len(outcomes), np.int64),
        "clicks": flags(outcomes["clicked"]).astype(np.int64),
        "watch_ms": (np.nan_to_num(floats(outcomes["watch_time"])) // MILLISECOND).astype(np.int64),
    }
    return merge_totals([pa.table(rows).filter(settled < as_of)])


def totals_between(before: pa.Table, after: pa.Table) -> pa.Table:
    """What must be added to the totals `before` to give those `after`."""
    undone = {name: -ints(before[name]) for name in _AMOUNTS}
    change = merge_totals(
        [after, pa.table({"video": before["video"], "day": before["day"]} | undone)]
    )
    return change.filter(np.any([ints(change[name]) for name in _AMOUNTS], axis=0))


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
    def __init__(self, totals: pa.Table, as_of: int) -> None:
        totals = totals.sort_by("day")
        days = ints(totals["day"]).clip(max=as_of - 1)
        amounts = {name: ints(totals[name]) for name in _AMOUNTS}
        self._by_video = Timeline(id_hash(totals["video"]), days, **amounts)
        distinct_days, firsts = np.unique(days, return_index=True)
        daily = {name: np.add.reduceat(amount, firsts) for name, amount in amounts.items()}
        self._overall = Timeline(np.zeros_like(distinct_days), distinct_days, **daily)

    @classmethod
    def read(cls, folder: Path, as_of: int) -> "VideoStats":
        files = [folder / STATS_FILE, *filter(is_file, [folder / RECENT_FOLDER / STATS_FILE])]
        return cls(pa.concat_tables(map(read_parquet, files)), as_of)

    def engagement(self, videos: pa.Array, times: Ints, within: int) -> Engagement:
        own = self._by_video.before(id_hash(videos), times, within)
        overall = self._overall.before(np.zeros_like(times), times, within)
        impressions = np.where((shown := overall.total("impressions")) > 0, shown, np.nan)

        def per_impression(amount: str) -> Floats:
            prior = PRIOR_IMPRESSIONS * overall.total(amount) / impressions
            return (own.total(amount) + prior) / (own.total("impressions") + PRIOR_IMPRESSIONS)

        return Engagement(
            exposure=own.total("impressions") / impressions,
            click_rate=per_impression("clicks"),
            seconds_per_impression=per_impression("watch_ms") * MILLISECOND / SECOND,
        )
