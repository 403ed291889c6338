"""Which watches become the labels of candidate examples."""

import numpy as np

from nextwatch.arrays.columns import Floats, Ints, ints, positions
from nextwatch.arrays.ids import id_hash, scramble
from nextwatch.features.example_age import example_age
from nextwatch.features.moments import Moments
from nextwatch.features.split import cutoffs
from nextwatch.features.timelines import Timelines
from nextwatch.schemas.settings import Seeded
from nextwatch.schemas.summary import Window

FEWEST_OLDER = 100


def training_labels(timelines: Timelines, ends: Ints) -> Moments:
    """A moment for each chosen watch before its user's end, with `label` and `weight`."""
    users, times = ints(timelines.watches["user"]), ints(timelines.watches["time"])
    rows, weights = _choose(timelines, np.flatnonzero(times < ends[users]))
    ages = example_age(times[rows], ends[users[rows]])
    labels = _at_watches(timelines, rows).with_columns(weight=weights, example_age=ages)
    if timelines.examples.labels == "held-out":
        return _surround(labels, rows, ends)
    return labels


def refresh_labels(labels: Moments, window: Window) -> Ints:
    """The rows that a refresh trains on: the hold-out's, among as many older ones to keep those."""
    share = max(window.holdout_watches / window.training_watches, FEWEST_OLDER / window.users)
    is_new = labels.times >= cutoffs(labels.timelines, window)[labels.users]
    return np.flatnonzero(is_new | (labels.lots() < share))


def holdout_labels(timelines: Timelines, starts: Ints, count: int = 1) -> Moments:
    """A moment for each user's first `count` watches from the start of their hold-out."""
    users = ints(timelines.watches["user"])
    held_out = np.flatnonzero(ints(timelines.watches["time"]) >= starts[users])
    firsts = held_out[positions(users[held_out]) < count]
    return _at_watches(timelines, firsts).with_columns(weight=np.ones(len(firsts)))


def _at_watches(timelines: Timelines, rows: Ints) -> Moments:
    watches = timelines.watches.take(rows)
    return Moments(timelines, watches).with_columns(label=watches["video"])


def _choose(timelines: Timelines, eligible: Ints) -> tuple[Ints, Floats]:
    """At most `per_user` of each user's watches. A user with fewer is repeated or weighted up."""
    settings = timelines.examples
    if settings.per_user == "all":
        return eligible, np.ones(len(eligible))
    users = ints(timelines.watches["user"])[eligible]
    watch_count = np.bincount(users)[users]

    # A watch's lot depends on the seed, its user and its place in their timeline, and on no more.
    user_hashes = id_hash(timelines.activity.users["user"])[users]
    place = positions(users)
    lots = scramble(user_hashes ^ scramble(place + (timelines.config.require(Seeded).seed << 32)))
    by_user_and_lot = np.argsort(
        (users << 32) | (lots >> np.uint64(32)).astype(np.int64), kind="stable"
    )
    draw = np.empty_like(place)
    draw[by_user_and_lot] = place

    if settings.repeat:
        copies = settings.per_user // watch_count + (draw < settings.per_user % watch_count)
        return np.repeat(eligible, copies), np.ones(copies.sum())
    chosen = draw < settings.per_user
    # In full, the noise of the many users with one or two watches would drown the others.
    return eligible[chosen], np.maximum(settings.per_user / watch_count[chosen], 1) ** 0.5


def _surround(labels: Moments, rows: Ints, ends: Ints) -> Moments:
    """Moves each moment half a history past its label, which is hidden from the history."""
    timelines = labels.timelines
    last_rows = timelines.watches_by_user.before(labels.users, ends[labels.users]).stop - 1
    newest = np.minimum(rows + timelines.examples.history // 2, last_rows)
    return labels.with_columns(time=ints(timelines.watches["time"])[newest] + 1, hidden_watch=rows)
