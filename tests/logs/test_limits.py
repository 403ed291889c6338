"""A limit keeps the newest data, and whatever is left out is counted."""

import pyarrow as pa
import pytest

from nextwatch.schemas.profile import Profile
from nextwatch.schemas.time import DAY
from tests.jobs import Jobs
from tests.tiny_logs import Logs, day, event, to_logs


def steady(days=10, each=100):
    return [event(f"u{n}", "a", d + n / each) for d in range(days) for n in range(each)]


def videos_of(jobs, user):
    shards = (to_logs(jobs.store.activity(n))["watches"] for n in range(jobs.summary.shards))
    return [row["video"] for row in pa.concat_tables(shards).to_pylist() if row["user"] == user]


@pytest.mark.parametrize("as_of", [None, day(8)])
def test_the_cap_counts_after_the_window_and_the_duplicates(tmp_path, as_of):
    own = [event("ann", f"v{n}", n / 10 + 0.05) for n in range(99)]
    settings = {"max_user_events": 45, "split.window": "4d"}
    jobs = Jobs(Logs(steady() + own * 3, settings=settings).write(tmp_path), as_of)
    expected = range(40, 80) if as_of else range(60, 99)
    assert videos_of(jobs, "ann") == [f"v{n}" for n in expected]
    counts = jobs.summary.tables["watches"]
    assert counts.heavy_users == {}
    assert counts.rows + counts.duplicates + counts.outside == 1_000 + 3 * 99


def test_the_cap_keeps_the_newest_and_makes_no_day_look_thin(tmp_path):
    bot = [event("anonymous", f"v{n}", n / 300) for n in range(3_000)]
    jobs = Jobs(Logs(steady() + bot, settings={"max_user_events": 500}).write(tmp_path), day(10))
    assert videos_of(jobs, "anonymous") == [f"v{n}" for n in range(2_500, 3_000)]
    assert jobs.window.users == 101
    assert Profile.read(jobs.folder("window")).tables["watches"].rows[:10] == [400] * 10


@pytest.mark.parametrize("ahead", [[2], [6], [0.5, 1.5], [12, 19, 26]])
def test_rows_with_a_wrong_clock_do_not_move_the_end_and_are_counted(tmp_path, ahead):
    strays = [event(f"u{n}", "b", 10 + days) for n, days in enumerate(ahead)]
    clean, dirty = (
        Jobs(Logs(steady() + own).write(tmp_path / str(len(own)))).window for own in ([], strays)
    )
    assert (dirty.as_of, dirty.cutoff) == (clean.as_of, clean.cutoff)
    assert dirty.strays == {"watches": len(ahead)}
    assert dirty.digest == clean.digest


@pytest.mark.parametrize(
    "watches",
    [
        [*steady(), event("u1", "b", 10.01)],
        [
            *(w for w in steady(each=200) if 0.3 < w["time"] % DAY / DAY < 0.6),
            event("u1", "b", 10.3),
        ],
        [event("u1", "b", n * 3) for n in range(60)],
        steady() + [watch | {"time": watch["time"] + 13 * DAY} for watch in steady(days=1)],
    ],
    ids=["a new day's first", "the morning's first", "sparse", "after an outage"],
)
def test_an_ordinary_last_row_is_no_stray(tmp_path, watches):
    assert Jobs(Logs(watches).write(tmp_path)).summary.last_event == watches[-1]["time"]


def test_the_digest_follows_the_data_and_not_its_filing(tmp_path):
    def digest(name, logs, files=1):
        return Jobs(logs.write(tmp_path / name, files), day(9)).window.digest

    logs = Logs(steady())
    refiled = logs.shuffled(0).with_settings({"shards": 3})
    assert digest("plain", logs) == digest("refiled", refiled, files=5)
    assert digest("plain", logs) != digest("changed", Logs([*steady(), event("u1", "b", 3)]))


def test_rows_of_users_outside_the_sample_are_counted(tmp_path):
    counts = Jobs(Logs(steady(), settings={"sample": 0.5}).write(tmp_path)).summary.tables[
        "watches"
    ]
    assert (counts.rows + counts.unsampled, counts.duplicates) == (1_000, 0)
    assert 300 < counts.unsampled < 700
