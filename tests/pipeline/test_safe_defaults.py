"""With default settings, nothing removed comes back and nothing kept is lost.

These go through the commands and `Recommender` alone, as an operator does.
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.summary import RunSummary
from nextwatch.serving import Recommender
from nextwatch.storage.files import sizes_in
from tests.commands import json_lines
from tests.nights import CYCLE, Nights, date, usual_day
from tests.tiny_logs import column, event, in_turn

REGULAR = [event("regular", "c", 0.5), event("regular", "a", 5.5), event("dormant", "c", 0.5)]


def export_catalogue(service, deleted="", hidden=""):
    rows = [f"{video},{video in hidden}" for video in CYCLE if video not in deleted]
    (service.folder / "videos.csv").write_text("\n".join(["id,hidden", *rows]))


@pytest.fixture(scope="module")
def first_nights(tmp_path_factory):
    """Two nights from private logs. Between them "b" is deleted and "e" is hidden."""
    service = Nights.of(
        tmp_path_factory.mktemp("safe"),
        days=9,
        videos={"path": "videos.csv", "id": "id", "where": {"hidden": False}},
        split={"holdout": "1d", "window": "4d"},
        seed=7,
    )
    for number in (0, 5):
        own = [
            w | {"seconds": 40} for w in REGULAR if w["time"] == event("", "", number + 0.5)["time"]
        ]
        service.export(number, usual_day(number) + own)
    for file in service.folder.glob("watches/*/*"):
        file.chmod(0o600)
    export_catalogue(service)
    first = service.run(7)
    export_catalogue(service, deleted="b", hidden="e")
    second = service.run(8)
    service.save()
    return SimpleNamespace(service=service, first=first.bundle.name, second=second.bundle.name)


@pytest.fixture
def service(first_nights):
    """As it was after those nights."""
    first_nights.service.restore()
    return first_nights.service


def everything_offered(service, command):
    recommender = Recommender.load(service.output.current)
    recommender.warm_up()
    command(
        "recommend",
        service.output.current,
        "--all",
        "-k",
        99,
        "--out",
        service.folder / "all.parquet",
    )
    return {
        *column(recommender.recommend(history=["a"], k=99), "video"),
        *column(recommender.recommend(allow=list(CYCLE), k=99), "video"),
        *column(recommender.similar("a", k=99), "video"),
        *pq.read_table(service.folder / "all.parquet")["video"].to_pylist(),
    }


def test_a_deleted_or_hidden_video_is_in_no_list_but_still_tells_a_taste(service, command):
    assert everything_offered(service, command) == set(CYCLE) - {"b", "e"}
    assert Recommender.load(service.output.current).recommend(history=["b"])[0]["video"] == "c"
    samples = RunSummary.read(max(service.output.runs.iterdir())).evaluation.samples
    assert not {video.id for own in samples for video in own.recommended} & {"b", "e"}


def test_a_rollback_brings_back_no_video_that_was_removed_since(first_nights, service, command):
    export_catalogue(service, deleted="bh", hidden="e")
    command("rollback", service.config_file)
    assert service.live == first_nights.first
    assert everything_offered(service, command) == set(CYCLE) - {"b", "e", "h"}


@pytest.mark.parametrize(
    "text", ["id,hidden\na,false", "broken", "id,hidden\n" + ",\n".join([*CYCLE, ""])]
)
def test_a_broken_catalogue_does_not_stop_a_rollback(first_nights, service, command, text):
    (service.folder / "videos.csv").write_text(text)
    command("rollback", service.config_file)
    assert service.live == first_nights.first
    assert everything_offered(service, command) == set(CYCLE) - {"b", "e"}


def test_a_catalogue_that_lacks_most_videos_stops_the_run(service, command):
    export_catalogue(service, deleted=CYCLE[5:])
    off = ("--set", "gate.enabled=false")
    assert "videos.partial" in command("run", service.config_file, *off, status=2)


def test_a_video_watched_before_the_window_is_still_left_out(service):
    recommender = Recommender.load(service.output.current)
    for user in ("regular", "dormant"):
        for history in ([], ["b"]):
            assert "c" not in column(recommender.recommend(user, history, k=99), "video")
    # From a file that is read for the window, and not only from an older one.
    assert not {"c", "d"} & set(column(recommender.recommend("u2-0", k=99), "video"))
    everyone = {u for table in recommender.recommend_all(k=1) for u in table["user"].to_pylist()}
    assert "dormant" not in everyone


def test_what_is_made_from_private_logs_is_private(first_nights, service, command):
    lists, records = service.folder / "lists.csv", service.folder / "records.parquet"
    command("recommend", service.output.current, "--all", "--out", lists)
    command("inspect", service.config_file, "--out", records)
    command("rollback", service.config_file)
    made = [service.output.folder / name for name in sizes_in(service.output.folder)]
    made = [file for file in made if file.name != "bundles.json"]
    assert [file for file in (*made, lists, records) if file.stat().st_mode & 0o077] == []


def test_an_output_that_was_open_is_closed_by_the_next_run(service):
    folders = [service.output.bundles, service.output.runs, service.output.artifacts]
    for folder in folders:
        folder.chmod(0o755)
    usual = os.umask(0o022)
    service.run(8, until="examples")
    assert os.umask(usual) == 0o022
    assert [folder.stat().st_mode & 0o777 for folder in folders] == [0o700] * 3


def test_the_manifest_states_the_runs_settings(service):
    stated = json.loads((service.output.current / "manifest.json").read_text())["config"]
    assert stated == load_config(service.config_file).model_dump(mode="json") | {"output": "."}
    assert (stated["seed"], stated["candidate"]["epochs"]) == (7, 5)


def test_a_withdrawn_model_stays_out_when_a_later_row_arrives(first_nights, service, command):
    command("rollback", service.config_file)
    service.export(8, [*usual_day(8), event("late", "a", 8.5, seconds=40)])
    with (service.folder / "videos.csv").open("a") as catalogue:
        catalogue.write("\nupload,false")
    printed = command("run", service.config_file, "--as-of", date(8))
    assert service.live == first_nights.first
    assert printed.splitlines()[0].startswith("Not live: it was rolled back.")


def test_a_rollback_during_a_run_keeps_that_run_out_and_the_good_bundle_in(
    first_nights, service, command, monkeypatch
):
    from nextwatch.pipeline.local import LocalRun

    def run_stage(self, stage, key, usual=LocalRun.run):
        if stage == "Index":
            command("rollback", service.config_file)
        return usual(self, stage, key)

    monkeypatch.setattr(LocalRun, "run", run_stage)
    summary = service.run(9, "keep=1")
    assert summary.training["candidate"].origin.start == f"from {first_nights.second}"
    assert service.live == first_nights.first
    assert "rolled back" in summary.not_live


def test_erasing_the_user_with_the_last_event_goes_live(service):
    from nextwatch.pipeline.run import run_pipeline

    last = [watch | {"seconds": 40} for watch in in_turn("erased", "ac", start=9.1)]
    service.export(8, usual_day(8) + last)
    before = run_pipeline(load_config(service.config_file, ["gate.enabled=false"]))
    service.export(8)
    after = run_pipeline(load_config(service.config_file))
    assert after.window.as_of < before.window.as_of
    assert service.live == after.bundle.name
    assert Recommender.load(service.output.current).watched("erased") == []


def test_a_backfill_outlasts_its_own_pruning_and_the_metadata_shrinks(
    first_nights, service, command
):
    def executions():
        with closing(sqlite3.connect(service.output.metadata)) as database:
            return database.execute("SELECT count(*) FROM Execution").fetchone()[0]

    of_two_runs = executions()
    backfill = service.run(6, "keep=1")
    assert {own.name for own in service.output.bundles.iterdir()} == {
        backfill.bundle.name,
        first_nights.second,
    }
    assert executions() == of_two_runs
    assert service.live == first_nights.second
    assert json_lines(command("runs", service.config_file, "--lineage", "current", "--json"))


def test_pruning_a_copy_removes_what_it_lists_and_no_more(service, command, tmp_path):
    copy = shutil.copytree(service.output.folder, tmp_path / "out", symlinks=True)
    original, there = sizes_in(service.output.folder), ("--set", f"output={copy}")
    assert "nothing" in command("prune", service.config_file, *there, "--keep", 2)
    assert sizes_in(copy) == original

    planned = command("prune", service.config_file, *there, "--keep", 1, "--dry-run")
    assert sizes_in(copy) == original
    done = command("prune", service.config_file, *there, "--keep", 1)
    assert done == planned.replace("Would remove", "Removed")
    homes = {"run": copy / "runs", "bundle": copy / "bundles", "artifact": copy}
    listed = [str(homes[kind] / name) for _, kind, name in map(str.split, done.splitlines())]
    starts = tuple(own + ending for own in listed for ending in ("/", ".files.json"))
    gone = {str(copy / name) for name in original.keys() - sizes_in(copy).keys()}
    assert gone == {str(copy / name) for name in original if str(copy / name).startswith(starts)}
    assert sizes_in(service.output.folder) == original
    command("inspect", service.config_file, *there, "--audit")


def test_a_users_own_files_in_the_output_are_left(service, command):
    names = ["artifacts/Evaluate/x/y.txt", "artifacts/Evaluate/x/7/y.txt", "examples/ranker"]
    mine = [service.output.folder / name for name in (*names, "artifacts/Ingest/logs/900/y.txt")]
    for file in mine:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    service.run(8)
    command("prune", service.config_file, "--keep", 1)
    assert [file.read_text() for file in mine] == ["mine"] * len(mine)


@pytest.mark.parametrize("name", ["current", "current/notes.txt", "examples/candidate"])
def test_a_users_own_file_where_a_link_goes_stops_the_run_at_once(service, command, name):
    file, runs = service.output.folder / name, set(service.output.runs.iterdir())
    (service.output.folder / name.removesuffix("/notes.txt")).unlink()
    file.parent.mkdir(exist_ok=True)
    file.write_text("mine")
    assert "Move it away" in command("run", service.config_file, "--as-of", date(8), status=2)
    assert file.read_text() == "mine"
    assert set(service.output.runs.iterdir()) == runs


def test_metadata_that_was_cut_short_is_named_and_the_remedy_works(service, command):
    os.truncate(service.output.metadata, service.output.metadata.stat().st_size // 2)
    message = command("run", service.config_file, "--as-of", date(8), status=2)
    assert "metadata.sqlite is damaged" in message
    assert "Move it away" in message
    service.output.metadata.unlink()
    service.run(8, until="examples")


def test_a_holiday_is_accepted_for_its_own_night_and_the_model_is_still_judged(service, command):
    service.export(8, usual_day(8, users=50))
    night = ("run", service.config_file, "--as-of", date(9))
    assert f"--set gate.accept={date(8)}" in command(*night, status=3)
    assert "only 200 rows" in command(*night, "--set", f"gate.accept={date(7)}", status=3)
    summary = service.run(9, f"gate.accept={date(8)}")
    assert summary.live
    assert summary.verdict.live.users == 50


def test_the_gate_feeds_the_live_model_by_its_own_settings(service, monkeypatch):
    from nextwatch.serving.exported import ExportedNetwork

    longest = {}

    def call(self, features, usual=ExportedNetwork.__call__):
        longest[self] = max([longest.get(self, 0), *map(len, features["history"].to_pylist())])
        return usual(self, features)

    monkeypatch.setattr(ExportedNetwork, "__call__", call)
    service.run(9, "examples.history=1")
    assert max(longest.values()) == 2
