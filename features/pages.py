"""Which impressions become ranker examples, and which of them were shown together."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, Ints, floats, ints
from nextwatch.arrays.ids import pair_hash
from nextwatch.features.example_age import example_age
from nextwatch.features.moments import Moments
from nextwatch.features.timelines import Timelines
from nextwatch.schemas.time import DAY, SECOND


def training_impressions(timelines: Timelines, ends: Ints) -> Moments:
    """A moment for each impression whose outcome was known before its user's end."""
    impressions = timelines.impressions
    at = _select(timelines, ints(impressions["settled"]) < ends[ints(impressions["user"])], ends)
    return at.with_columns(example_age=example_age(at.times, ends[at.users]))


def holdout_impressions(timelines: Timelines, cutoffs: Ints, as_of: int) -> Moments:
    """A moment for each impression from its user's cutoff on, at the time when its page began.

    One request scores a whole page, so no impression on it may know the outcome of another.
    """
    impressions = timelines.impressions
    held_out = ints(impressions["time"]) >= cutoffs[ints(impressions["user"])]
    at = _select(timelines, held_out & (ints(impressions["settled"]) < as_of), cutoffs)
    _, firsts, pages = np.unique(
        pair_hash(at.users, at.rows["page"]), return_index=True, return_inverse=True
    )
    return at.with_columns(time=at.times[firsts[pages]])


def _select(timelines: Timelines, wanted: Flags, cutoffs: Ints) -> Moments:
    """Watch time is in seconds. Without a page id, a user's day is the page."""
    at = Moments(timelines, timelines.impressions.filter(wanted))
    days = pa.array((at.times - cutoffs[at.users]) // DAY).cast(pa.string())
    pages = pc.binary_join_element_wise("day", days, " ")
    if "page" in at.rows.column_names:
        pages = pc.coalesce(at.rows["page"], pages)
    return at.with_columns(page=pages, watch_time=floats(at.rows["watch_time"]) / SECOND)
