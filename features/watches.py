"""Which plays count as watches."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, contiguous, flags, floats, ints, offsets
from nextwatch.logs.catalogue import Catalogue
from nextwatch.schemas.tables import Watches
from nextwatch.schemas.time import SECOND, parse_duration


def watches_among(plays: pa.Table, rule: Watches, catalogue: Catalogue) -> pa.Table:
    """The plays that are long enough and do not merely resume the watch before."""
    plays = long_enough(plays, rule, catalogue)
    resumed = _resumes_previous(plays, parse_duration(rule.resume_within))
    return plays.filter(~resumed) if resumed.any() else plays


def long_enough(plays: pa.Table, rule: Watches, catalogue: Catalogue) -> pa.Table:
    has_rule = rule.min_seconds or rule.min_share
    return plays.filter(~_too_short(plays, rule, catalogue)) if has_rule else plays


def _too_short(plays: pa.Table, rule: Watches, catalogue: Catalogue) -> Flags:
    """A play of unknown length, or with no known threshold, is not too short."""
    needed = np.full(len(plays), rule.min_seconds * SECOND if rule.min_seconds else np.nan)
    if rule.min_share:
        duration = floats(catalogue.describe(plays["video"], "duration")["duration"])
        needed = np.fmin(needed, np.where(duration > 0, rule.min_share * duration, np.nan))
    return floats(plays["watch_time"]) < needed


def _resumes_previous(plays: pa.Table, within: int) -> Flags:
    """Plays at one instant are in no order, so any of them can be the one that is resumed."""
    if not len(plays):
        return np.zeros(0, np.bool_)
    same_user, gaps = np.diff(ints(plays["user"])) == 0, np.diff(ints(plays["time"]))
    # A user's instants are numbered in turn, with a number left out where nothing can resume.
    instants = offsets(np.where(same_user & (gaps <= within), gaps > 0, 2))
    videos, steps = contiguous(plays["video"]), np.diff(instants)
    resumes = np.append(False, (steps <= 1) & flags(pc.equal(videos[1:], videos[:-1])))
    if steps.all():
        return resumes
    # Only beside a tie is there more than one earlier play to compare with.
    shared = np.bincount(instants, minlength=instants[-1] + 2) > 1
    near = np.flatnonzero(shared[instants - 1] | shared[instants] | shared[instants + 1])
    keys = instants[near] * len(near) + ints(videos.take(near).dictionary_encode().indices)
    resumes[near] |= np.isin(keys - len(near), keys)
    return resumes
