"""Where training ends and the hold-out starts, for each user."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Ints, ints
from nextwatch.features.timelines import Timelines
from nextwatch.schemas.summary import Window
from nextwatch.schemas.time import parse_duration


def cutoffs(timelines: Timelines, window: Window) -> Ints:
    """The first moment of each user's hold-out. [users]"""
    users = np.arange(len(timelines.activity.users))
    if window.cutoff is not None:
        return np.full(len(users), window.cutoff)
    ends = np.full(len(users), window.as_of)
    watched = timelines.watches_by_user.before(users, ends)
    # Taking the only watch of a user would leave nothing to learn or to predict from.
    several = watched.count > 1
    ends[several] = ints(timelines.watches["time"])[watched.stop[several] - 1]
    return ends


def watches_before(timelines: Timelines, ends: Ints) -> pa.Table:
    """Each user's watches before their own end."""
    return timelines.watches.filter(
        ints(timelines.watches["time"]) < ends[ints(timelines.watches["user"])]
    )


def impression_cutoffs(timelines: Timelines, window: Window) -> Ints:
    """As `cutoffs`, but a held-out last watch takes the impression that led to it along."""
    ends, impressions = cutoffs(timelines, window), timelines.config.impressions
    if window.cutoff is not None or not impressions:
        return ends
    return np.where(
        ends < window.as_of, ends - parse_duration(impressions.attribution_window), ends
    )


def window_ends(timelines: Timelines, window: Window, *, whole: bool) -> Ints:
    """The exclusive end of each user's training window, with or without the hold-out. [users]"""
    if not whole:
        return cutoffs(timelines, window)
    if window.cutoff is None:
        return np.minimum(cutoffs(timelines, window) + 1, window.as_of)
    return np.full(len(timelines.activity.users), window.as_of)
