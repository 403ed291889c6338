"""What came of each impression: whether it was clicked, and for how long it was watched."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Floats, Ints, flags, floats, ints
from nextwatch.arrays.ids import pair_hash
from nextwatch.features.timeline import Timeline
from nextwatch.schemas.tables import Impressions
from nextwatch.schemas.time import parse_duration


def with_outcomes(impressions: pa.Table, plays: pa.Table, settings: Impressions) -> pa.Table:
    """Gives every impression `clicked`, `watch_time` and `settled`, the time when both are known.

    The watch time is zero without a click, and null for a click whose length is unknown.
    """
    settled = ints(impressions["time"])
    if settings.watch_time:
        watch_time = floats(impressions["watch_time"])
        played = watch_time > 0
    else:
        window = parse_duration(settings.attribution_window)
        play_counts, watch_time = _attribute(plays, impressions, window)
        played = play_counts > 0
        watch_time[~played] = np.nan
        settled = settled + window
    clicked = flags(impressions["clicked"]) if settings.clicked else played
    watch_time = np.where(clicked, watch_time, 0)
    columns = dict(zip(impressions.column_names, impressions.columns, strict=True))
    outcomes = {"clicked": clicked, "watch_time": pa.array(watch_time, from_pandas=True)}
    return pa.table(columns | outcomes | {"settled": settled})


def _attribute(plays: pa.Table, impressions: pa.Table, window: int) -> tuple[Ints, Floats]:
    """Credits each play to the user's latest impression of its video. [impressions] each."""
    shown = Timeline(
        pair_hash(ints(impressions["user"]), impressions["video"]), ints(impressions["time"])
    )
    # One microsecond on, because logs often give a play the time of its impression.
    latest = shown.before(
        pair_hash(ints(plays["user"]), plays["video"]), ints(plays["time"]) + 1, within=window + 1
    ).last(1)
    credited, lengths = latest.rows, floats(plays["watch_time"])[latest.count > 0]
    return (
        np.bincount(credited, minlength=len(impressions)),
        np.bincount(credited, lengths, minlength=len(impressions)).astype(np.float64),
    )
