"""Where training ends and the hold-out starts, for each user."""

import numpy as np
import pyarrow as pa

from nextwatch.features.arrays import Ints, ints
from nextwatch.features.past import Past
from nextwatch.schemas.summary import Window
from nextwatch.schemas.time import parse_duration


def cutoffs(past: Past, window: Window) -> Ints:
    """The first moment of each user's hold-out. [users]"""
    users = np.arange(len(past.activity.users))
    if window.cutoff is not None:
        return np.full(len(users), window.cutoff)
    ends = np.full(len(users), window.as_of)
    watched = past.watches_by_user.before(users, ends)
    # Taking the only watch of a user would leave nothing to learn or to predict from.
    several = watched.count > 1
    ends[several] = ints(past.watches["time"])[watched.stop[several] - 1]
    return ends


def watches_before(past: Past, ends: Ints) -> pa.Table:
    """Each user's watches before their own end."""
    return past.watches.filter(ints(past.watches["time"]) < ends[ints(past.watches["user"])])


def impression_cutoffs(past: Past, window: Window) -> Ints:
    """As `cutoffs`, but a held-out last watch takes the impression that led to it along."""
    ends, impressions = cutoffs(past, window), past.config.impressions
    if window.cutoff is not None or not impressions:
        return ends
    return np.where(
        ends < window.as_of, ends - parse_duration(impressions.attribution_window), ends
    )


def window_ends(past: Past, window: Window, *, whole: bool) -> Ints:
    """The exclusive end of each user's training window, with or without the hold-out. [users]"""
    if not whole:
        return cutoffs(past, window)
    if window.cutoff is None:
        return np.minimum(cutoffs(past, window) + 1, window.as_of)
    return np.full(len(past.activity.users), window.as_of)
