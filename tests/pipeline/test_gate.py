"""What a run does with a model that must not go live."""

from types import SimpleNamespace

import pytest

from nextwatch.bundles.output import Output, set_link
from nextwatch.evaluation import gate_rules
from nextwatch.pipeline.run import run_pipeline
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.summary import RunSummary
from nextwatch.serving import Recommender
from tests.tiny_logs import Logs, in_turn

WEAK_NETWORK = ("--set", "candidate={learning_rate: 1.0e-9, embedding_rate: 1.0e-9}")
UNTRAINED = (*WEAK_NETWORK, "--set", "serving.sources=network")


@pytest.fixture(scope="module")
def yesterday(tmp_path_factory):
    """A good bundle is live, and there is one more day of watches."""
    cycle = "abcdefghijklmnopqrst"
    watches = [
        watch
        for n in range(600)
        for watch in in_turn(f"u{n}", (cycle * 2)[n % len(cycle) :][:4], start=n % 10 + 0.98)
    ]
    logs = Logs(watches, settings={"gate.enabled": True, "split.holdout": "1d"})
    config_file = logs.write(tmp_path_factory.mktemp("gate"))
    summary = run_pipeline(load_config(config_file), as_of="2026-03-10")
    assert summary.live
    return SimpleNamespace(
        config=config_file, bundle=summary.bundle, output=Output(config_file.parent / "out")
    )


def latest_run(output):
    return RunSummary.read(max(output.runs.iterdir()))


def test_a_clearly_worse_model_exits_3_with_the_reasons(yesterday, command):
    message = command("run", yesterday.config, "--as-of", "2026-03-11", *UNTRAINED, status=3)
    assert "clearly worse than co-watch" in message
    assert "clearly worse than the live bundle" in message
    assert yesterday.output.current.resolve() == yesterday.bundle
    assert list(yesterday.output.bundles.iterdir()) == [yesterday.bundle]
    assert "clearly worse" in (latest_run(yesterday.output).folder / "report.html").read_text()


def test_a_weak_network_gets_a_low_weight_and_costs_no_bundle(yesterday, command):
    try:
        command("run", yesterday.config, "--as-of", "2026-03-11", *WEAK_NETWORK)
    finally:
        set_link(yesterday.output.current, yesterday.bundle)
    run = latest_run(yesterday.output)
    assert run.blend.influences["network"] < 0.2 < run.blend.influences["co-watch"]
    assert Recommender.load(run.bundle).recommend(history=["c"])[0]["video"] == "d"


def test_weights_that_are_not_finite_are_refused_even_without_the_gate(yesterday, command):
    diverging = ("--set", "candidate.learning_rate=1e30", "--set", "gate.enabled=false")
    message = command("run", yesterday.config, "--as-of", "2026-03-11", *diverging, status=3)
    assert "diverged" in message
    assert yesterday.output.current.resolve() == yesterday.bundle


def test_a_backfill_passes_without_the_gate_but_leaves_a_newer_bundle_live(yesterday, command):
    off = ("--set", "gate.enabled=false")
    printed = command("run", yesterday.config, "--as-of", "2026-03-09", *UNTRAINED, *off)
    assert "live" in printed
    assert latest_run(yesterday.output).bundle.is_dir()
    assert yesterday.output.current.resolve() == yesterday.bundle


def test_a_dropped_ranker_is_left_out_of_the_bundle(service_run, monkeypatch):
    monkeypatch.setattr(gate_rules, "ranker_lag", lambda quality: "it is worse")
    try:
        summary = run_pipeline(service_run.config)
    finally:
        set_link(service_run.output.current, service_run.summary.bundle)
    assert summary.verdict.ranker_dropped == "it is worse"
    assert "it is worse" in (summary.folder / "report.html").read_text()
    rows = Recommender.load(summary.bundle).recommend("u1")
    assert [row["score"] for row in rows] == [row["candidate_score"] for row in rows]


def test_a_bundle_holds_nothing_from_after_its_end(yesterday):
    lists = Recommender.load(yesterday.bundle).recommend_all(k=1)
    users = {user for table in lists for user in table["user"].to_pylist()}
    assert users == {f"u{n}" for n in range(600) if n % 10 < 9}
