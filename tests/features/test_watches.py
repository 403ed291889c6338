"""Which plays count as watches."""

import pytest

from nextwatch.schemas.time import HOUR, SECOND
from tests.tiny_logs import Logs, event, random_logs

MINUTE = 1 / (24 * 60)


def watched(logs):
    return logs.timelines().watches["video"].to_pylist()


def test_an_exact_duplicate_counts_once():
    logs = Logs([event("ann", "a", 1, watch_time=5)] * 2)
    assert len(logs.timelines().plays) == 1


def test_a_video_resumed_a_minute_later_is_one_watch():
    logs = Logs([event("ann", "a", 1), event("ann", "a", 1 + MINUTE), event("ann", "b", 2)])
    assert watched(logs) == ["a", "b"]


def test_the_same_video_on_another_day_or_by_another_user_is_a_new_watch():
    logs = Logs([event("ann", "a", 1), event("ann", "a", 2), event("bob", "a", 2)])
    assert watched(logs) == ["a", "a", "a"]


@pytest.mark.parametrize("other", ["a", "z"])
def test_a_resume_does_not_depend_on_the_name_of_a_video_played_at_the_same_time(other):
    together, later = [event("ann", "m", 1), event("ann", other, 1)], event("ann", "m", 1 + MINUTE)
    assert sorted(watched(Logs([*together, later]))) == sorted(["m", other])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, ["glimpse", "short clip", "long film", "unlisted", "untimed"]),
        ({"min_seconds": 30}, ["long film", "untimed"]),
        ({"min_share": 0.5}, ["short clip", "unlisted", "untimed"]),
        ({"min_seconds": 30, "min_share": 0.5}, ["short clip", "long film", "untimed"]),
    ],
)
def test_a_play_counts_from_some_seconds_or_a_share_of_the_video(rule, expected):
    seconds = {"glimpse": 2, "short clip": 5, "long film": 30, "unlisted": 3, "untimed": None}
    durations = {"glimpse": 60, "short clip": 10, "long film": 6_000, "untimed": 60}
    logs = Logs(
        [event("ann", video, n, watch_time=seconds[video]) for n, video in enumerate(seconds)],
        videos=[{"id": video, "duration": duration} for video, duration in durations.items()],
        settings={f"watches.{key}": value for key, value in rule.items()},
    )
    assert watched(logs) == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_rule_matches_a_plain_loop(seed):
    logs = random_logs(seed, users=2, videos=4, days=10).with_settings(
        {"watches.min_seconds": 200, "watches.min_share": 0.3, "watches.resume_within": "12h"}
    )
    timelines, durations = (
        logs.timelines(),
        {video["id"]: video["duration"] for video in logs.videos},
    )
    expected, long_enough = [], []
    for play in timelines.plays.to_pylist():
        if play["watch_time"] < min(200, 0.3 * durations.get(play["video"], 1e9)) * SECOND:
            continue
        own = [other for other in long_enough if other["user"] == play["user"]]
        previous = max((other["time"] for other in own if other["time"] < play["time"]), default=0)
        since = max(previous, play["time"] - 12 * HOUR)
        if not any(other["video"] == play["video"] and other["time"] >= since for other in own):
            expected.append(play)
        long_enough.append(play)

    assert timelines.watches.to_pylist() == expected
    assert len(expected) < len(long_enough) < len(timelines.plays)
