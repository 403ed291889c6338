"""One service over several nights: warm starts, broken exports, rollback and pruning."""

import shutil
from itertools import pairwise
from types import SimpleNamespace

import pytest

from nextwatch.serving import Recommender
from nextwatch.storage.files import checksum, sizes_in
from tests.commands import json_lines
from tests.nights import CYCLE, Nights, date, rerun, usual_day
from tests.tiny_logs import event, in_turn


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Overnight "y" overtakes every video, "z" arrives, and "x" leaves the window."""
    service = Nights.of(
        tmp_path_factory.mktemp("nightly"), 9, split={"holdout": "1d", "window": "7d"}
    )
    service.export(0, usual_day(0) + [event(f"x{n}", "x", 0.5) for n in range(150)])
    late = [watch for n in range(150) for watch in in_turn(f"y{n}", "yz", start=6.5)]
    service.export(6, [watch | {"seconds": 50} for watch in late] + usual_day(6))
    return SimpleNamespace(service=service, first=service.run(7), second=service.run(8))


@pytest.fixture
def service(nights):
    """With a usual ninth day, and the second night's bundle live."""
    yield nights.service
    nights.service.export(8)
    assert nights.service.live == nights.second.bundle.name


def test_the_second_night_continues_from_the_first_by_id(nights):
    cold, warm = (run.training["candidate"] for run in (nights.first, nights.second))
    assert warm.origin.start == f"from {nights.first.bundle.name}"
    assert warm.steps <= cold.steps / 3
    recommender = Recommender.load(nights.second.bundle)
    known = recommender.funnel.sources[-1].videos.to_pylist()
    assert known[:2] == ["y", "z"]
    assert "x" not in known
    for watched, following in [*pairwise(CYCLE), "yz"]:
        assert recommender.recommend(history=[watched], k=1)[0]["video"] == following


def test_a_rerun_does_not_start_from_the_bundle_that_saw_its_hold_out(nights, service):
    again = service.run(8)
    assert rerun(again) == set()
    assert again.bundle == nights.second.bundle


def test_other_settings_start_from_scratch(nights, service):
    changed = service.run(8, "candidate.dropout=0.1", "candidate.epochs=2", "gate.enabled=false")
    assert "had other settings" in changed.training["candidate"].origin.start
    service.run(8)


@pytest.mark.parametrize(
    ("watches", "cause"),
    [
        (None, "is missing"),
        (usual_day(8, users=50), "has only 200 rows, where a day usually has 400"),
        ([w | {"seconds": 1000 * w["seconds"]} for w in usual_day(8)], "'seconds' that are 1,000"),
    ],
)
def test_a_broken_export_stops_the_run_before_any_training(service, command, watches, cause):
    service.export(8, watches) if watches else service.file(8).unlink()
    assert cause in command("run", service.config_file, "--as-of", date(9), status=3)
    last = json_lines(command("runs", service.config_file, "--json"))[-1]
    assert (last["outcome"], last["bundle"]) == ("refused", None)
    assert cause in last["reason"]


def test_times_in_another_unit_than_the_configs_are_named(service, command):
    service.export(8, [watch | {"time": 1000 * watch["time"]} for watch in usual_day(8)])
    message = command("run", service.config_file, "--set", "watches.time_unit=us", status=2)
    assert f"{service.file(8)}, column 'time'" in message


def test_lineage_leads_from_the_live_bundle_to_its_files(nights, service, command):
    (found,) = json_lines(command("runs", service.config_file, "--lineage", "current", "--json"))
    assert found["bundle"] == nights.second.bundle.name
    files = {file["path"]: file["checksum"] for file in found["files"]}
    assert files == {str(service.file(n)): checksum(service.file(n)) for n in range(9)}
    made = {artifact["stage"]: artifact["path"] for artifact in found["artifacts"]}
    assert made["CandidateExamples"] == str(nights.second.output_of("CandidateExamples"))


def test_a_bundle_that_was_rolled_back_stays_so_until_it_is_asked_for(nights, service, command):
    first, second = nights.first.bundle.name, nights.second.bundle.name
    assert first in command("rollback", service.config_file, "--to", first)
    assert service.run(8).not_live == "it was rolled back"
    assert service.live == first
    assert "known: " in command("rollback", service.config_file, "--to", "nothing", status=2)
    command("rollback", service.config_file, "--to", second)
    command("rollback", service.config_file)
    assert service.live != second
    command("rollback", service.config_file, "--to", second)


def test_a_damaged_bundle_is_not_rolled_back_to(nights, service, command, tmp_path):
    file = nights.first.bundle / "video_vectors.parquet"
    shutil.move(file, tmp_path / "aside")
    try:
        options = ("--to", nights.first.bundle.name)
        assert f"{file}: missing" in command("rollback", service.config_file, *options, status=2)
    finally:
        shutil.move(tmp_path / "aside", file)


def test_many_runs_keeping_three_stay_bounded_and_spare_others_files(tmp_path, command):
    service = Nights.of(tmp_path, days=6, keep=3, gate={"enabled": False})
    live = service.run(6)
    old = service.run(5)
    mine = [old.bundle / "notes.txt", old.folder / "my.log", old.output_of("Index") / "notes.txt"]
    mine += [service.output.folder / "notes.txt", service.output.bundles / "kept" / "manifest.json"]
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes((old.bundle / "manifest.json").read_bytes())

    def stored():
        return sum(sizes_in(service.output.folder).values())

    sizes = []
    for number in range(5):
        service.run(4, f"serving.candidates={50 + number}")
        sizes.append(stored())

    assert sizes[4] < 1.05 * sizes[3]
    assert all(file.exists() for file in mine)
    assert service.live == live.bundle.name
    assert "CandidateExamples" not in rerun(service.run(6))
    assert "Removed" in command("prune", service.config_file, "--keep", 1)
    assert [run["live"] for run in json_lines(command("runs", service.config_file, "--json"))] == [
        True
    ]
    assert [file.name for file in old.bundle.iterdir()] == ["notes.txt"]
    assert [file.name for file in old.output_of("Index").iterdir()] == ["notes.txt"]
    assert all(file.exists() for file in mine)
