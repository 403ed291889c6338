import gzip

import pytest
import tensorflow as tf

from nextwatch.components.transform.vocabularies import read_vocabulary
from tests.commands import json_lines, nextwatch
from tests.logs import CYCLE, Logs, column, event


@pytest.fixture
def inspect(command):
    return lambda *arguments: json_lines(command("inspect", *arguments, "--json"))


def test_json_is_all_that_is_printed(service_run):
    options = ["--stage", "ranker", "--transformed", "--limit", 600, "--json"]
    process = nextwatch("inspect", service_run.config_file, *options)
    assert (process.returncode, process.stderr) == (0, "")
    assert len(json_lines(process.stdout)) == 600


@pytest.mark.parametrize("stage", ["candidate", "ranker"])
def test_a_limit_of_zero_shows_a_whole_split(inspect, service_run, stage):
    records = inspect(service_run.config_file, "--stage", stage, "--split", "eval", "--limit", 0)
    assert len(records) == service_run.summary.examples[stage].records["eval"] > 5


@pytest.mark.parametrize("user", ["7", "a\nb"])
def test_one_users_records_are_raw_with_the_history_oldest_first(inspect, cycle_run, user):
    watched = CYCLE[CYCLE.index(user) :][:5]
    records = inspect(cycle_run.config_file, "--user", user, "--limit", 0)
    assert column(records, "label") == watched
    assert column(records, "history") == [watched[:n] for n in range(5)]
    assert column(records, "weight") == [10] * 5
    assert records[0]["example_age"] - records[1]["example_age"] == pytest.approx(0.01, abs=1e-5)


def test_transformed_records_hold_rows_of_the_vocabulary_newest_first(inspect, cycle_run):
    vocabulary = [None, *read_vocabulary(cycle_run.output.transform("candidate"), "video").tolist()]
    record = inspect(cycle_run.config_file, "--user", "a", "--transformed")[2]
    assert vocabulary[record["label"]] == "c"
    assert [vocabulary[row] for row in record["history"]] == ["b", "a"]
    assert 0 <= record["example_age"][0] < 1


def test_people_get_five_cards(command, cycle_run):
    assert command("inspect", cycle_run.config_file).count("example_age") == 5


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_anyones_tfrecords_can_be_shown(inspect, tmp_path, compression):
    example = tf.train.Example()
    example.features.feature["count"].int64_list.value.append(2**62 + 1)
    example.features.feature["rates"].float_list.value.extend([0.1, float("nan")])
    example.features.feature["image"].bytes_list.value.append(b"\xff")
    with tf.io.TFRecordWriter(str(tmp_path / "records"), compression) as writer:
        writer.write(example.SerializeToString())
    expected = {"count": 2**62 + 1, "rates": [0.1, None], "image": r"\xff"}
    assert inspect(tmp_path / "records") == [expected]


@pytest.mark.parametrize("kept", [0.5, None])
def test_a_damaged_or_foreign_file_is_named(command, service_run, tmp_path, kept):
    whole = service_run.files("candidate")[0].read_bytes()
    (tmp_path / "bad").write_bytes(whole[: int(kept * len(whole))] if kept else b"user,video\n" * 9)
    assert f"{tmp_path}/bad: damaged" in command(
        "inspect", tmp_path / "bad", "--limit", 0, status=2
    )


def test_a_gzip_file_that_was_cut_between_two_records_is_named(command, service_run, tmp_path):
    plain = gzip.decompress(service_run.files("candidate")[0].read_bytes())
    (tmp_path / "cut").write_bytes(gzip.compress(plain)[:-8])
    assert "cut: damaged" in command("inspect", tmp_path / "cut", "--limit", 0, status=2)


def test_before_any_run_it_says_how_to_make_examples(command, tmp_path):
    config_file = Logs([event("ann", "a", 1)]).write(tmp_path)
    assert "--until examples" in command("inspect", config_file, status=2)
