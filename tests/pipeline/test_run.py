"""Whole runs, as a user starts them."""

import fcntl
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from nextwatch.bundles.bundle import Bundle
from nextwatch.models.candidate.video_vectors import read_videos
from nextwatch.pipeline.beam_options import beam_options
from nextwatch.pipeline.run import run_pipeline
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.summary import RunSummary
from tests.commands import Run, json_lines, nextwatch
from tests.nights import rerun
from tests.tiny_logs import Logs, event


def test_json_prints_the_summary_and_nothing_else(service_run):
    (printed,) = json_lines(service_run.process.stdout)
    assert RunSummary.model_validate(printed) == service_run.summary


@pytest.mark.parametrize("name", ["service_run", "cycle_run"])
def test_the_terminal_gets_a_line_for_each_stage_and_the_libraries_a_file(name, request):
    run = request.getfixturevalue(name)
    shown = [
        re.sub(r"^✓ (\w+) +[\d.]+ s$", r"\1", line) for line in run.process.stderr.splitlines()
    ]
    assert shown == [stage.name for stage in run.summary.stages]
    assert "INFO" in (run.summary.folder / "run.log").read_text()


def test_both_networks_are_trained_and_published(service_run):
    assert {"candidate", "ranker"} <= set(service_run.summary.training)
    assert service_run.summary.signals_off == {}
    assert Bundle.open(service_run.output.current).manifest.has_ranker


def test_both_networks_learn_something_that_holds_on_the_next_day(service_run):
    evaluation = service_run.summary.evaluation
    hit_rates = {n: q.metrics["HR@10"].value for n, q in evaluation.retrieval.recommenders.items()}
    assert hit_rates["nextwatch"] > hit_rates["trending"]
    assert evaluation.ranking.losses["ranker"].high < 0.5


def test_the_published_index_knows_videos_first_watched_in_the_hold_out(service_run):
    watches = pq.read_table(service_run.config_file.parent / "logs" / "watches")
    published = set(read_videos(service_run.summary.bundle).to_pylist())
    evaluated = set(read_videos(service_run.summary.output_of("CandidateTrainer")).to_pylist())
    assert evaluated < published <= set(watches["video_id"].to_pylist())


def test_a_watch_log_alone_is_enough_and_the_summary_says_what_is_off(cycle_run):
    assert not Bundle.open(cycle_run.summary.bundle).manifest.has_ranker
    assert set(cycle_run.summary.signals_off) == {"impressions", "searches", "users", "videos"}
    assert re.search(r"Signals off +impressions, searches", cycle_run.process.stdout)
    assert re.search(r"Ranker +none", cycle_run.process.stdout)


def test_going_back_to_earlier_settings_makes_their_bundle_live_again(cycle_run):
    changed = run_pipeline(load_config(cycle_run.config_file, ["serving.candidates=7"]))
    redone = [stage.name for stage in changed.stages if not stage.cached]
    assert "Publish" in redone
    assert not [name for name in redone if name.endswith(("Examples", "Transform", "Trainer"))]

    assert rerun(run_pipeline(cycle_run.config)) == set()
    assert Bundle.open(cycle_run.output.current).manifest.config.serving == cycle_run.config.serving


def test_a_rerun_is_all_cached(service_run):
    again = Run.of(service_run.config_file, "--set", "gate.enabled=false")
    assert rerun(again.summary) == set()
    assert again.summary.bundle == service_run.summary.bundle


def test_many_rejected_rows_stop_the_run_and_leave_the_live_bundle_alone(cycle_run, tmp_path):
    live, bundles = cycle_run.output.current.resolve(), set(cycle_run.output.bundles.iterdir())
    rows = ["user,video,time", *(f"u{n},a,2026-03-0{n % 9 + 1}" for n in range(95))]
    (tmp_path / "bad.csv").write_text(
        "\n".join([*rows, *["u1,a,soon"] * 3, *[",a,2026-03-01"] * 2])
    )

    process = nextwatch("run", cycle_run.config_file, "--set", f"watches.path={tmp_path}/bad.csv")

    assert process.returncode == 2
    assert "watches: 5 of 100 rows cannot be used" in process.stderr
    assert "time: not a time (3); user: missing value (2)" in process.stderr
    assert "Traceback" not in process.stderr
    assert len(pq.read_table(Path(re.search("All are in (.*)", process.stderr)[1]))) == 5
    assert Bundle.open(cycle_run.output.current).folder == live
    assert set(cycle_run.output.bundles.iterdir()) == bundles


def test_a_second_run_on_one_output_stops(cycle_run, command):
    with (cycle_run.output.folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another run is using" in command("run", cycle_run.config_file, status=2)


def test_beam_runs_in_this_process_unless_the_config_names_a_runner():
    def runners(*options):
        config = Logs([event("ann", "a", 1)], settings={"beam": list(options)}).config
        return [option for option in beam_options(config) if "runner" in option]

    assert runners() == ["--runner=FnApiRunner"]
    assert runners("--runner=DirectRunner") == ["--runner=DirectRunner"]


def test_training_curves_are_logged_for_tensorboard(service_run):
    import tensorflow as tf

    (log,) = (service_run.summary.folder / "tensorboard" / "ranker").glob("events.*")
    logged = [
        (event.step, tf.make_ndarray(value.tensor).item())
        for event in tf.compat.v1.train.summary_iterator(str(log))
        for value in event.summary.value
        if value.tag == "training_loss" and value.metadata.plugin_data.plugin_name == "scalars"
    ]
    checks = service_run.summary.training["ranker"].checks
    assert logged == [(check.step, pytest.approx(check.training_loss)) for check in checks]
