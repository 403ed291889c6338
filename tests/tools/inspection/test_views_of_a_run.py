import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextwatch.cli.main import main
from nextwatch.components.examples.encoding import encode
from nextwatch.components.examples.tfrecords import RecordWriter
from nextwatch.schemas.vocabulary import read_vocabulary
from tests.commands import json_lines
from tests.jobs import records_in
from tests.tiny_logs import CYCLE, column


@pytest.fixture
def inspect(command):
    return lambda *arguments: json_lines(command("inspect", *arguments, "--json"))


def test_a_timeline_marks_each_label_and_its_history(command, inspect, cycle_run):
    rows = inspect(cycle_run.config_file, "--user", "a", "--timeline")
    assert column(rows, "video") == CYCLE[CYCLE.index("a") :][:5]
    assert column(rows, "label") == ["train"] * 5
    assert column(rows, "history") == [list(range(1, n)) for n in range(1, 6)]
    assert "1–4" in command("inspect", cycle_run.config_file, "--user", "a", "--timeline")


def test_a_timeline_shows_where_the_hold_out_starts(inspect, service_run):
    held_out = records_in(service_run.files("candidate", "eval"))[0]
    rows = inspect(service_run.config_file, "--user", held_out["user"], "--timeline")
    first, *later = [row for row in rows if row["held_out"]]
    assert (first["label"], first["video"]) == ("eval", held_out["label"])
    assert not any(column(later, "label"))


def test_statistics_agree_with_the_records(inspect, service_run):
    (found,) = inspect(service_run.config_file, "--stats", "--stage", "ranker")
    records = records_in(service_run.files("ranker"))
    per_user = Counter(column(records, "user"))
    known = set(read_vocabulary(service_run.output.transform("ranker"), "video").to_pylist())
    unknown = sum(video not in known for video in column(records, "video")) / len(records)
    assert (found["records"], found["users"]) == (len(records), len(per_user))
    assert found["examples_per_user"]["most"] == max(per_user.values())
    assert found["example_age"]["most"] == pytest.approx(max(column(records, "example_age")))
    assert found["features"]["video"]["out_of_vocabulary"] == pytest.approx(unknown)
    assert unknown > 0
    assert found["features"]["user__region"]["out_of_vocabulary"] < 0.01


def test_an_artifacts_folder_gives_its_split(inspect, cycle_run):
    assert inspect(cycle_run.output.examples("candidate")) == inspect(cycle_run.config_file)


def test_an_audit_of_nothing_does_not_pass(command, cycle_run):
    assert "nothing" in command(
        "inspect", cycle_run.config_file, "--audit", "--user", "?", status=2
    )


def test_parquet_holds_the_records(command, cycle_run, tmp_path):
    command("inspect", cycle_run.config_file, "--out", tmp_path / "records.parquet")
    rows = pq.read_table(tmp_path / "records.parquet").sort_by("user").to_pylist()
    records = records_in(cycle_run.files("candidate"))
    for name in ("user", "label", "history"):
        assert column(rows, name) == column(records, name)


@pytest.mark.parametrize("stage", ["candidate", "ranker"])
def test_the_audit_reads_every_record_and_finds_them_sound(inspect, service_run, stage):
    (found,) = inspect(service_run.config_file, "--audit", "--stage", stage)
    assert found["records"].items() <= service_run.summary.examples[stage].records.items()
    assert column(found["checks"], "failures") == [0, 0, 0]


@pytest.fixture(scope="module")
def copy(service_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy") / "service"
    return shutil.copytree(service_run.config_file.parent, folder, symlinks=True)


@pytest.mark.parametrize(
    ("stage", "leak", "rule"),
    [
        ("candidate", lambda own: {"history": [*own["history"], own["label"]]}, "Its history"),
        ("candidate", lambda own: {"example_age": 0.0}, "It is a logged event"),
        ("candidate", lambda own: {"searches": ["tomorrow"]}, "Its searches"),
        ("ranker", lambda own: {"times_shown": own["times_shown"] + 1}, "times_shown"),
        ("ranker", lambda own: {"last_watched": "never"}, "Its recent watches"),
    ],
)
def test_the_audit_finds_a_planted_leak(capfd, service_run, copy, stage, leak, rule):
    file = service_run.files(stage)[0]
    record = records_in([file])[0]
    types = {str: pa.string(), list: pa.large_list(pa.string())}
    fields = (record | leak(record)).items()
    with RecordWriter(copy / file.relative_to(service_run.config_file.parent)) as writer:
        columns = {name: pa.array([v], types.get(type(v), pa.float32())) for name, v in fields}
        writer.write_all(encode(columns))
    with pytest.raises(SystemExit) as stopped:
        main(["inspect", str(copy / "nextwatch.yaml"), "--audit", "--stage", stage, "--json"])
    (found,) = json_lines(capfd.readouterr().out)
    (broken,) = [check for check in found["checks"] if check["failures"]]
    assert stopped.value.code == 2
    assert broken["rule"].startswith(rule)
    assert repr(record["user"]) in broken["first"]
