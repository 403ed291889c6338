"""Ingest as a Beam job: files in, each user's timeline out."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextwatch.logs.preflight import preflight
from nextwatch.runs.closing_summary import rows_read
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.time import SECOND
from tests.jobs import Jobs
from tests.tiny_logs import ODD_IDS, Logs, column, day, event, in_turn, to_logs


def timelines(jobs):
    tables = [to_logs(jobs.store.activity(n))["watches"] for n in range(jobs.summary.shards)]
    rows = pa.concat_tables(tables).to_pylist()
    users = set(column(rows, "user"))
    return {user: [row["video"] for row in rows if row["user"] == user] for user in users}


def test_odd_ids_in_a_csv_stay_apart_and_unchanged(tmp_path):
    config_file = Logs([event("ann", "a", 0)]).write(tmp_path)
    lines = [f'"{id}","{id}",{day(1)}' if "\n" in id else f"{id},{id},{day(1)}" for id in ODD_IDS]
    (tmp_path / "watches" / "odd.csv").write_text("\n".join(["user,video,time", *lines]), "utf-8")
    assert timelines(Jobs(config_file)) == {"ann": ["a"]} | {id: [id] for id in ODD_IDS}


def test_an_id_that_is_a_number_in_one_file_and_text_in_another_is_one_id(tmp_path):
    config_file = Logs([event("7", "18446744073709551615", 1)]).write(tmp_path)
    numbers = {"user": [7, 7], "video": pa.array([2**64 - 1, 5], pa.uint64())}
    pq.write_table(pa.table(numbers | {"time": [day(1), day(2)]}), tmp_path / "watches" / "n")
    assert timelines(Jobs(config_file)) == {"7": ["18446744073709551615", "5"]}


def test_every_row_is_kept_or_counted_and_the_rejected_ones_can_be_read(tmp_path):
    good = [event("ann", "a", 1, kind="play"), event("bob", "a", 1, kind="play")]
    bad = [event(None, "b", 1, kind="play"), *[event("ann", "", 1, kind="play")] * 2]
    logs = Logs([*good, good[0], *bad, event("ann", "c", 1, kind="advert")])
    jobs = Jobs(logs.with_settings({"watches.where": {"kind": "play"}}).write(tmp_path, files=3))

    counts = jobs.summary.tables["watches"]

    assert (counts.rows, counts.duplicates, counts.filtered, counts.rejected) == (2, 1, 1, 3)
    assert counts.reasons == {"video: missing value": 2, "user: missing value": 1}
    rejected = pq.read_table(jobs.folder("logs") / "rejected").to_pylist()
    assert sorted(column(rejected, "column")) == ["user", "video", "video"]


def test_one_user_with_millions_of_events_keeps_the_newest_and_is_named(tmp_path):
    config_file = Logs(in_turn("ann", "abc")).write(tmp_path)
    for part in range(5):
        seconds = np.arange(part, 5_000_000, 5)
        events = {"user": pa.repeat("anonymous", len(seconds)), "video": seconds % 1_000}
        times = {"time": day(0) + seconds * SECOND}
        pq.write_table(pa.table(events | times), tmp_path / "watches" / f"many-{part}.parquet")
    jobs = Jobs(config_file)

    watches = jobs.summary.tables["watches"]

    assert (watches.rows, watches.duplicates) == (100_003, 0)
    assert "4,900,000 past max_user_events for the user 'anonymous'" in rows_read(watches)
    assert timelines(jobs)["anonymous"] == [
        str(second % 1_000) for second in range(4_900_000, 5_000_000)
    ]


def test_a_search_log_without_rows_is_the_same_as_none_and_is_reported(tmp_path):
    config_file = Logs(in_turn("ann", "abc")).write(tmp_path)
    (tmp_path / "searches.csv").write_text("user,time,query\n")
    searches = "searches={path: searches.csv, user: user, time: time, query: query}"

    absent, empty = (preflight(load_config(config_file, own)) for own in ([], [searches]))

    assert empty.config == absent.config
    assert absent.signals_off["searches"] == "not in the config"
    assert empty.signals_off["searches"] == "no rows"


@pytest.mark.parametrize("seconds", [{}, {"watch_time": 5}])
def test_impressions_are_of_use_only_with_a_watch_time(tmp_path, seconds):
    logs = Logs([event("ann", "a", 1, **seconds)], [event("ann", "a", 1, clicked=True)])
    inputs = preflight(load_config(logs.write(tmp_path)))
    assert inputs.config.has_ranker == bool(seconds)
    assert ("impressions" in inputs.signals_off) != bool(seconds)
