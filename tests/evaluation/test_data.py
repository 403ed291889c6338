"""Broken exports are told from a log's ordinary swings."""

import numpy as np
import pytest

from nextwatch.evaluation.data.faults import ProfiledLogs as Profiled
from nextwatch.evaluation.data.faults import faults
from nextwatch.evaluation.data.rules import thin_day
from nextwatch.schemas.profile import Profile
from tests.jobs import Jobs
from tests.tiny_logs import Logs, day, event

WEEK = [1000, 1040, 980, 1010, 1100, 1250, 1200]


@pytest.mark.parametrize(
    ("rows", "earlier", "expected"),
    [
        (0, WEEK * 2, "is missing"),
        (520, WEEK * 2, "has only 520 rows"),
        (520, [*WEEK[:4], 3, 0, 0], "has only 520 rows"),
        (520, [1000, 0, *WEEK], "has only 520 rows"),
        (0, [0] * 8 + WEEK, "is missing"),
        (900, WEEK * 2, None),
        (400, [1000, 1000, 1000, 1000, 1000, 420, 400] * 2, None),
        (520, [500, *WEEK], None),
        (0, [3, 9, 1, 4, 7], None),
        (10, [1000, 1000], None),
    ],
)
def test_a_day_is_judged_by_the_logs_own_days(rows, earlier, expected):
    found = thin_day(rows, earlier)
    assert found.startswith(expected) if expected else found is None


@pytest.mark.parametrize("swing", [0.02, 0.1, 0.3, 1.0])
def test_ordinary_days_are_seldom_refused_however_much_they_swing(swing):
    days = np.random.default_rng(0).lognormal(8, swing, (1_000, 15)).astype(int)
    assert np.mean([thin_day(own[0], own[1:]) is not None for own in days]) < 0.015


@pytest.fixture
def profiled(tmp_path_factory):
    def profile(days, change=lambda number, watch: watch, videos=50, **settings):
        watches = [
            change(
                number,
                event(f"u{n}", f"v{n % 50}", number + n / 200, watch_time=n + 1, device="tv"),
            )
            for number in range(days)
            for n in range(200)
        ]
        catalogue = [{"id": f"v{n}", "channel": "c"} for n in range(videos)]
        logs = Logs(watches, videos=catalogue, settings=settings)
        jobs = Jobs(logs.write(tmp_path_factory.mktemp("profiled")), as_of=day(days))
        return Profiled(jobs.config, jobs.window.as_of, Profile.read(jobs.folder("window")))

    return profile


def in_milliseconds(days):
    return lambda n, watch: watch | {"watch_time": watch["watch_time"] * (1000 if n in days else 1)}


def test_usual_days_pass(profiled):
    assert list(faults(profiled(6), profiled(5))) == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (in_milliseconds([5]), "values in 'watch_time' that are 1,000 times larger"),
        (lambda n, w: w | {"device": None if n == 5 else "tv"}, "a value in 'device' in 0.0%"),
        (
            lambda n, w: w | {"video": w["video"] + "x" * (n == 5)},
            "a video that is in videos in 0.0%",
        ),
    ],
)
def test_a_broken_column_is_named_even_on_the_first_run(profiled, change, expected):
    (fault,) = faults(profiled(6, change), None)
    assert fault.startswith("watches: the day up to 2026-03-07 00:00 UTC")
    assert expected in fault


@pytest.mark.parametrize("days", [range(7), [5]])
def test_the_last_good_run_shows_what_the_newest_day_cannot(profiled, days):
    now = profiled(7, in_milliseconds(days))
    assert "1,000 times larger" in next(faults(now, profiled(5)))


def test_a_unit_that_was_changed_in_the_config_is_no_fault(profiled):
    assert not list(faults(profiled(6, **{"watches.watch_time_unit": "ms"}), profiled(5)))


def test_a_cut_or_empty_table_is_named(profiled):
    good = profiled(5)
    assert "videos has 25 rows, where the last good run had 50" in faults(
        profiled(6, videos=25), good
    )
    assert "videos has no rows" in next(faults(profiled(6), good, ["videos"]))


def without_days(profiled, missing, days=13, **settings):
    def change(number, watch):
        return watch | {"time": day(-30)} if number in missing else watch

    return profiled(days, change, **settings)


@pytest.mark.parametrize("good_days", [None, 7, 12])
def test_five_missing_days_before_the_newest_are_noticed(profiled, good_days):
    (fault,) = faults(without_days(profiled, range(7, 12)), good_days and profiled(good_days))
    assert fault.endswith("2026-03-13 00:00 UTC is missing, as are 4 earlier days")


def test_a_gap_is_no_fault_if_it_was_accepted_or_comes_every_week(profiled):
    assert not list(faults(without_days(profiled, [9]), without_days(profiled, [9], days=12)))
    assert not list(faults(without_days(profiled, [9], **{"gate.accept": "2026-03-10"}), None))
    assert not list(faults(without_days(profiled, [2, 3, 9, 10]), None))
