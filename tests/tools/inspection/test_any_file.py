"""Files that TensorFlow wrote, and that have nothing to do with a run."""

import gzip

import pyarrow.parquet as pq
import pytest
import tensorflow as tf

from tests.commands import json_lines


def example(**features):
    made = tf.train.Example()
    for name, values in features.items():
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
        getattr(made.features.feature[name], kind).value.extend(values)
    return made.SerializeToString()


def write(file, records, compression=""):
    with tf.io.TFRecordWriter(str(file), compression) as writer:
        for record in records:
            writer.write(record)
    return file


@pytest.fixture
def inspect(command):
    return lambda *arguments: json_lines(command("inspect", *arguments, "--json"))


@pytest.fixture
def hundred(tmp_path):
    """Records of one size."""
    return write(tmp_path / "records", [example(n=[n]) for n in range(1, 101)])


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_values_of_every_kind_are_shown(inspect, tmp_path, compression):
    record = example(count=[2**62 + 1], rates=[0.1, float("nan")], image=[b"\xff"])
    expected = {"count": 2**62 + 1, "rates": [0.1, None], "image": r"\xff"}
    assert inspect(write(tmp_path / "records", [record], compression)) == [expected]


def test_features_may_come_go_and_change_their_type(command, inspect, tmp_path):
    file = write(tmp_path / "records", [example(a=[1]), example(b=[b"[red]x"]), example(a=[b"y"])])
    assert inspect(file) == [{"a": 1}, {"b": "[red]x"}, {"a": "y"}]
    assert "[red]x" in command("inspect", file)
    assert "'a' holds both" in command("inspect", file, "--out", tmp_path / "x.parquet", status=2)


def test_a_plain_file_that_starts_as_gzip_does_is_read_as_plain(inspect, tmp_path):
    size = int.from_bytes(b"\x1f\x8b\x08", "little")
    record = example(a=[b"x" * (2 * size - len(example(a=[b"x" * size])))])
    assert write(tmp_path / "records", [record]).read_bytes().startswith(b"\x1f\x8b\x08")
    assert len(inspect(tmp_path / "records")) == 1


def test_a_folder_is_its_files_and_a_user_may_be_a_number(inspect, tmp_path):
    for number in (7, 300):
        write(tmp_path / f"part-{number}", [example(user=[number])])
    (tmp_path / "_SUCCESS").write_text("done")
    assert inspect(tmp_path, "--user", 300) == [{"user": 300}]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[: len(whole) // 2 + 5], "record 51: the file is cut short"),
        (lambda whole: whole[:-6] + b"?" + whole[-5:], "record 100: its checksum is wrong"),
        (lambda whole: gzip.compress(whole)[:-8], "record 101: the file is cut short"),
        (lambda whole: b"user,video\n" * 9, "record 1: no TFRecord starts there"),
    ],
)
def test_damage_is_named_by_file_and_record(command, hundred, damage, message):
    hundred.write_bytes(damage(hundred.read_bytes()))
    assert f"{hundred}: damaged at {message}" in command("inspect", hundred, "--stats", status=2)


def test_a_gzipped_shard_of_no_bytes_is_cut_short(command, tmp_path):
    (tmp_path / "part.gz").touch()
    assert "record 1: the file is cut short" in command("inspect", tmp_path, status=2)


def test_a_record_that_is_no_example_is_named(command, tmp_path):
    file = write(tmp_path / "records", [example(a=[1]), b"\xff\xff", example(a=[1])])
    assert "record 2: it is not a tf.train.Example" in command("inspect", file, status=2)


def test_the_first_rows_need_only_the_start_of_the_file(inspect, hundred):
    hundred.write_bytes(hundred.read_bytes()[:-5])
    assert inspect(hundred) == [{"n": n} for n in range(1, 6)]


def test_statistics_describe_each_feature(inspect, hundred):
    (found,) = inspect(hundred, "--stats")
    expected = {"values_per_record": 1, "least": 1, "mean": 50.5, "most": 100}
    assert found == {"records": 100, "features": {"n": expected}}


def test_parquet_has_a_list_only_where_some_record_needs_one(command, tmp_path):
    records = [example(a=[1], b=[b"x"])] * 20 + [example(a=[2, 3], c=[b"\xff"]), example(b=[b"y"])]
    command("inspect", write(tmp_path / "records", records), "--out", tmp_path / "x.parquet")
    assert pq.read_table(tmp_path / "x.parquet").to_pylist()[19:] == [
        {"a": [1], "b": "x", "c": None},
        {"a": [2, 3], "b": None, "c": b"\xff"},
        {"a": None, "b": "y", "c": None},
    ]
