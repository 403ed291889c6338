"""How impressions get their click and watch time."""

from dataclasses import replace

import pytest

from nextwatch.schemas.time import HOUR, SECOND
from tests.tiny_logs import Logs, event, random_logs

MINUTE = 1 / (24 * 60)


def outcomes(watches, impressions):
    rows = Logs(watches, impressions).timelines().impressions.to_pylist()
    return [(row["clicked"], row["watch_time"] and row["watch_time"] / SECOND) for row in rows]


def test_a_play_belongs_to_the_latest_impression_of_its_video():
    shown = [event("ann", "a", 0), event("ann", "a", 5 * MINUTE), event("ann", "b", 6 * MINUTE)]
    plays = [event("ann", "a", 7 * MINUTE, watch_time=40)]
    assert outcomes(plays, shown) == [(False, 0), (True, 40), (False, 0)]


@pytest.mark.parametrize(("minutes", "clicked"), [(-1, False), (0, True), (30, True), (31, False)])
def test_a_play_counts_from_the_impression_to_the_end_of_the_window(minutes, clicked):
    plays = [event("ann", "a", minutes * MINUTE, watch_time=40)]
    assert outcomes(plays, [event("ann", "a", 0)]) == [(clicked, 40 * clicked)]


def test_a_logged_click_decides_and_one_without_a_play_has_an_unknown_length():
    shown = [event("ann", "a", 0, clicked=False), event("ann", "b", 0, clicked=True)]
    assert outcomes([event("ann", "a", 0, watch_time=40)], shown) == [(False, 0), (True, None)]


def test_without_a_click_column_a_click_is_some_watch_time():
    shown = [event("ann", "a", n, watch_time=seconds) for n, seconds in enumerate([9, 0, None])]
    assert outcomes([event("ann", "z", 0)], shown) == [(True, 9), (False, 0), (False, 0)]


@pytest.mark.parametrize("seed", range(5))
def test_attribution_matches_a_plain_loop(seed):
    logs = random_logs(seed, users=3, videos=3, days=10)
    bare = [{key: row[key] for key in ("user", "video", "time")} for row in logs.impressions]
    logs = replace(logs, impressions=bare).with_settings({"impressions.attribution_window": "12h"})
    timelines = logs.timelines()
    impressions = timelines.impressions.to_pylist()

    expected = [0] * len(impressions)
    for play in timelines.plays.to_pylist():
        causes = [
            row
            for row, shown in enumerate(impressions)
            if (shown["user"], shown["video"]) == (play["user"], play["video"])
            and 0 <= play["time"] - shown["time"] <= 12 * HOUR
        ]
        if causes:
            expected[max(causes, key=lambda row: impressions[row]["time"])] += play["watch_time"]

    assert any(expected)
    assert [shown["watch_time"] for shown in impressions] == expected
    assert [shown["clicked"] for shown in impressions] == [total > 0 for total in expected]
