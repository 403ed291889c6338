"""An output folder that the first release wrote still opens, and gives the same answers."""

import json
import tarfile
from pathlib import Path

import pytest

from nextwatch.serving import Recommender
from tests.commands import json_lines


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def config_file(folder):
    return folder / "nextwatch.yaml"


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


def close_to(value):
    return pytest.approx(value, rel=1e-4, abs=1e-4) if isinstance(value, float) else value


def assert_same_answers(link, requests):
    recommender = Recommender.load(link)
    recommender.warm_up()
    for request in requests:
        rows = getattr(recommender, request["method"])(**request["arguments"])
        before = {row["video"]: row for row in request["rows"]}
        assert sorted(row["video"] for row in rows) == sorted(before), request["arguments"]
        for row, at_its_rank in zip(rows, request["rows"], strict=True):
            # Videos with equal scores may swap ranks, and other processors round differently.
            assert row["score"] == close_to(at_its_rank["score"])
            old = before[row["video"]] | {"rank": at_its_rank["rank"]}
            assert {key: row[key] for key in old} == {key: close_to(old[key]) for key in old}


def test_the_live_bundle_gives_the_same_videos_and_scores(folder, expected):
    assert_same_answers(folder / "out" / "current", expected["requests"][expected["live"]])


def test_the_history_of_runs_is_the_same(folder, config_file, expected, command):
    runs = json_lines(command("runs", config_file, "--json"))
    for run, old in zip(runs, expected["runs"], strict=True):
        moved = {"folder": old["folder"].replace("/srv/example", str(folder))}
        assert {key: run[key] for key in old} == old | moved


def test_the_withdrawn_bundle_can_be_taken_back(folder, config_file, expected, command):
    version = expected["withdrawn"]
    marker = folder / "out" / "bundles" / f"{version}.withdrawn"
    assert marker.exists()
    assert version in command("rollback", config_file, "--to", version)
    assert "withdrawn" not in command("runs", config_file)
    assert_same_answers(folder / "out" / "current", expected["requests"][version])
    assert expected["live"] in command("rollback", config_file)


def test_pruning_would_remove_only_the_oldest_night(config_file, expected, command):
    oldest = expected["runs"][0]
    assert command("prune", config_file, "--keep", 1, "--dry-run").splitlines() == [
        f"Would remove run {oldest['id']}",
        f"Would remove bundle {oldest['bundle']}",
    ]


def test_an_update_asks_for_a_run_and_a_user_can_be_forgotten(folder, config_file, command):
    current = folder / "out" / "current"
    user = Recommender.load(current).manifest.probes[-1].user
    assert "from the next run on" in command(
        "update", config_file, "--set", "videos=null", status=2
    )
    assert "3 rewritten" in command("forget", config_file, "--user", user)
    (recommender := Recommender.load(current)).warm_up()
    assert recommender.watched(user) == []
