"""The value of each feature at a moment.

Training, evaluation and serving all come through `compute`. Every function sees only events
strictly before the moment, and returns one value for each.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Floats, Ints, contiguous, exploded, flags, floats, ints, lists
from nextwatch.features.moments import Moments
from nextwatch.features.timeline import Span
from nextwatch.schemas.columns import attribute_name
from nextwatch.schemas.features import Feature, Kind, match_name
from nextwatch.schemas.time import DAY, SECOND, parse_duration

_SIGNALS: dict[str, Callable[[Moments], Any]] = {}


def compute(features: Iterable[Feature], at: Moments) -> dict[str, pa.Array]:
    """Raw values as examples hold them: text, lists of text, or float32."""
    return {feature.name: _as_kind(_value(feature, at), feature, at) for feature in features}


def _value(feature: Feature, at: Moments) -> Any:
    """A computed signal, or else the column of that name in the moment, the user or the video."""
    name, users = feature.name, at.timelines.activity.users
    if name in _SIGNALS:
        return _SIGNALS[name](at)
    if name in at.rows.schema.names:
        return at.rows[name]
    if name in users.schema.names:
        return users[name].take(at.users)
    if name in at.timelines.catalogue.videos.schema.names:
        return at.videos[name]
    if feature.logged:
        return None  # The request leaves it out.
    if name.startswith(match_name("")):
        matches = at.timelines.ranker.matches.items()
        return {match_name(own): partial(_match, at, own, other) for own, other in matches}[name]()
    raise LookupError(f"the feature {name!r} is no column, and has no function in {__name__}")


def _as_kind(values: Any, feature: Feature, at: Moments) -> pa.Array:
    if feature.kind is Kind.NUMBER:
        numbers = np.full(len(at), np.nan) if values is None else np.asarray(values, np.float64)
        limit = np.finfo(np.float32).max / 4
        return pa.array(numbers.clip(-limit, limit).astype(np.float32))
    values = pa.nulls(len(at), pa.string()) if values is None else contiguous(values)
    if feature.kind is Kind.ID:
        return values.fill_null("") if values.null_count else values
    rows, items = exploded(values)
    return lists(items, np.bincount(rows, minlength=len(at)))


def _signal(function: Callable[[Moments], Any]) -> Callable[[Moments], Any]:
    _SIGNALS[function.__name__] = function
    return function


@_signal
def user(at: Moments) -> pa.Array:
    return at.user_ids


@_signal
def example_age(at: Moments) -> Any:
    """Only a training example has one. A request is at the end of the window."""
    return at.rows["example_age"] if "example_age" in at.rows.column_names else np.zeros(len(at))


@_signal
def history(at: Moments) -> pa.Array:
    length, videos = at.timelines.examples.history, at.timelines.watches["video"]
    if "hidden_watch" not in at.rows.column_names:
        return at.history(length)
    around = at.watched.last(length + 1)
    moments = np.repeat(np.arange(len(at)), around.count)
    shown = around.rows != ints(at.rows["hidden_watch"])[moments]
    return lists(videos.take(around.rows[shown]), np.bincount(moments[shown], minlength=len(at)))


@_signal
def searches(at: Moments) -> pa.Array:
    """The tokens of the latest searches, in one bag."""
    latest = at.timelines.searches_by_user.before(at.users, at.times)
    latest = latest.last(at.timelines.examples.searches)
    search_of_token, tokens = exploded(at.timelines.search_tokens.take(latest.rows))
    moment_of_search = np.repeat(np.arange(len(at)), latest.count)
    return lists(tokens, np.bincount(moment_of_search[search_of_token], minlength=len(at)))


@_signal
def last_watched(at: Moments) -> pa.Array:
    return pc.binary_join(at.watched.last(1).gather(at.timelines.watches["video"]), "")


@_signal
def recently_watched(at: Moments) -> pa.Array:
    return at.watched.last(at.timelines.ranker.history).gather(at.timelines.watches["video"])


@_signal
def user_click_rate(at: Moments) -> Floats:
    return _per_recent_impression(at, "clicks")


@_signal
def user_seconds_per_impression(at: Moments) -> Floats:
    return _per_recent_impression(at, "watch_time") / SECOND


@_signal
def times_shown(at: Moments) -> Ints:
    return at.shown.count


@_signal
def days_since_shown(at: Moments) -> Floats:
    return at.shown.time_since_last(at.times) / DAY


@_signal
def channel_watches(at: Moments) -> Ints:
    return at.timelines.watches_by_channel.before(at.user_and_channel, at.times).count


@_signal
def channel_seconds(at: Moments) -> Floats:
    plays = at.timelines.plays_by_channel.before(at.user_and_channel, at.times)
    return plays.total("watch_time") / SECOND


@_signal
def topic_watches(at: Moments) -> Ints:
    """Recent watches on whichever of the video's topics has the most."""
    moments, recent = _same_topic(at, within=parse_duration(at.timelines.ranker.recent))
    most = np.zeros(len(at), np.int64)
    np.maximum.at(most, moments, recent.count)
    return most


@_signal
def days_since_topic(at: Moments) -> Floats:
    """Since the last watch on any of the video's topics."""
    moments, earlier = _same_topic(at)
    least: Floats = np.full(len(at), np.nan)
    np.fmin.at(least, moments, earlier.time_since_last(at.times[moments]))
    return np.asarray(least / DAY)


@_signal
def video_exposure(at: Moments) -> Floats:
    return at.engagement.exposure


@_signal
def video_click_rate(at: Moments) -> Floats:
    return at.engagement.click_rate


@_signal
def video_seconds_per_impression(at: Moments) -> Floats:
    return at.engagement.seconds_per_impression


@_signal
def video_age(at: Moments) -> Floats:
    """In days."""
    return (at.times - floats(at.videos["uploaded"])) / DAY


@_signal
def video_seconds(at: Moments) -> Floats:
    return floats(at.videos["duration"]) / SECOND


def _match(at: Moments, user_column: str, video_column: str) -> Floats:
    """1 if the video has the user's value, 0 if it has only others, NaN if either has none."""
    wanted = at.timelines.activity.users[attribute_name("user", user_column)].take(at.users)
    moments, offered = exploded(at.videos[attribute_name("video", video_column)])
    matched = np.full(len(at), np.nan)
    np.fmax.at(matched, moments, flags(pc.equal(wanted.take(moments), offered)).astype(float))
    return np.where(flags(wanted.is_valid()), matched, np.nan)


def _per_recent_impression(at: Moments, amount: str) -> Floats:
    within = parse_duration(at.timelines.ranker.recent)
    recent = at.timelines.outcomes_by_user.before(at.users, at.times, within)
    return np.asarray(recent.total(amount) / np.where(recent.count, recent.count, np.nan))


def _same_topic(at: Moments, within: int | None = None) -> tuple[Ints, Span]:
    """For each topic of each moment's video: the moment, and the user's earlier watches on it."""
    moments, pairs = at.user_and_topics
    return moments, at.timelines.watches_by_topic.before(pairs, at.times[moments], within)
