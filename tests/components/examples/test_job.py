"""Logs in, TFRecords out, on real Beam."""

from dataclasses import replace

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform.tf_metadata.schema_utils import schema_as_feature_spec

from nextwatch.errors import InputError
from nextwatch.features import log_store as store
from nextwatch.schemas.time import DAY
from tests.jobs import Jobs
from tests.tiny_logs import Logs, column, day, event, in_turn, random_logs

LOGS = random_logs(0).with_settings({"split.holdout": "5d", "examples.per_user": 8})


def all_records(jobs):
    stages, splits = ("candidate", "ranker"), ("train", "eval")
    return {(stage, split): jobs.records(stage, split) for stage in stages for split in splits}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return Jobs(LOGS.write(tmp_path_factory.mktemp("examples")))


@pytest.fixture(scope="module")
def expected(jobs):
    records = all_records(jobs)
    assert all(records.values())
    return records


@pytest.mark.parametrize(("files", "shards", "workers"), [(5, 1, 1), (2, 16, 2)])
def test_no_record_depends_on_the_order_of_rows_or_on_files_shards_or_workers(
    expected, tmp_path, files, shards, workers
):
    logs = LOGS.shuffled(seed=files).with_settings({"shards": shards})
    assert all_records(Jobs(logs.write(tmp_path, files), workers=workers)) == expected


def test_no_record_depends_on_how_many_users_are_in_memory(expected, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "EVENTS_AT_ONCE", 10)
    assert all_records(Jobs(LOGS.with_settings({"shards": 1}).write(tmp_path))) == expected


def test_moving_every_time_by_52_weeks_changes_no_record(expected, tmp_path):
    def later(rows, name="time"):
        return [row | {name: row[name] + 52 * 7 * DAY} for row in rows]

    logs = replace(LOGS.with_events(later), videos=later(LOGS.videos, "uploaded"))
    assert all_records(Jobs(logs.write(tmp_path))) == expected


def test_rows_that_are_there_twice_count_once_in_events_and_in_the_catalogue(expected, tmp_path):
    twice = LOGS.with_events(lambda rows: rows * 2)
    logs = replace(twice, videos=LOGS.videos * 2, users=LOGS.users * 2)
    assert all_records(Jobs(logs.write(tmp_path, files=3))) == expected


def test_a_video_with_two_different_rows_or_none_in_the_catalogue_has_one_record(tmp_path):
    shown = [event("ann", "twice", 1, watch_time=5), event("ann", "missing", 2, watch_time=5)]
    videos = [{"id": "twice", "channel": "y"}, {"id": "twice", "channel": "x"}]
    jobs = Jobs(Logs(shown, shown, videos=videos).write(tmp_path), as_of=day(10))
    assert column(jobs.records("candidate"), "label") == ["twice", "missing"]
    assert column(jobs.records("ranker"), "channel") == ["x", ""]


def test_a_user_who_arrives_after_the_cutoff_gives_no_training_record(tmp_path):
    watches = in_turn("early", "abc", start=1, step=1) + in_turn("late", "abc", start=8, step=1)
    logs = Logs(watches, settings={"split.holdout": "4d"})
    jobs = Jobs(logs.write(tmp_path), as_of=day(11))

    assert column(jobs.records("candidate"), "user") == ["early"] * 3
    assert column(jobs.records("candidate"), "example_age") == [6, 5, 4]
    assert column(jobs.records("candidate", "eval"), "user") == ["late"]
    whole = jobs.records("candidate", whole_window=True)
    assert column(whole, "example_age") == [10, 9, 8, 3, 2, 1]


def test_impressions_only_in_the_hold_out_are_explained(tmp_path):
    logs = Logs([event("ann", "a", 1, watch_time=5)], [event("ann", "a", 9.5)])
    with pytest.raises(InputError, match="impressions: there is none before the hold-out"):
        Jobs(logs.write(tmp_path), as_of=day(10)).records("ranker")


@pytest.mark.parametrize("stage", ["candidate", "ranker"])
def test_stock_tools_parse_the_records_with_the_schema_beside_them(jobs, expected, stage):
    schema = text_format.Parse(
        (jobs.folder(stage) / "schema.pbtxt").read_text(), schema_pb2.Schema()
    )
    records = tf.data.TFRecordDataset(list(map(str, jobs.files(stage))), "GZIP").batch(1_000)
    parsed = tf.io.parse_example(next(iter(records)), schema_as_feature_spec(schema).feature_spec)
    assert set(parsed) == set(expected[stage, "train"][0])
    users = sorted(user.decode() for user in parsed["user"].numpy())
    assert users == column(expected[stage, "train"], "user")


def test_the_click_that_led_to_a_held_out_last_watch_is_held_out_too(tmp_path):
    watches = [event("ann", "a", 1), event("ann", "b", 2)]
    clicks = [
        event("ann", w["video"], n + 0.999, clicked=True, watch_time=9)
        for n, w in enumerate(watches)
    ]
    jobs = Jobs(Logs(watches, clicks, settings={"split.holdout": "last-watch"}).write(tmp_path))
    assert [record["video"] for record in jobs.records("ranker")] == ["a"]
    assert [record["video"] for record in jobs.records("ranker", "eval")] == ["b"]
