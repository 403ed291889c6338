"""Labels and calibration follow `ranker.weighting`."""

import json
import shutil

import numpy as np
import pytest

from nextwatch.bundles.output import Output
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.ranking import RANKER, judge_ranking
from nextwatch.pipeline.dag import build_pipeline
from nextwatch.pipeline.run import new_run
from nextwatch.runs.report import write_report
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.summary import RankingQuality
from nextwatch.serving.http.app import make_app
from tests.jobs import Jobs
from tests.tiny_logs import Logs, day, event


@pytest.mark.parametrize(
    ("weighting", "right"), [("watch-time", 10), ("odds", 40 / 3), ("equal", 1 / 3)]
)
def test_a_ranker_that_is_right_is_calibrated(tmp_path, weighting, right):
    """Every user watches one of four impressions for 40 seconds."""
    before = [event("u0", "a", 1, watch_time=0), event("u0", "z", 1, watch_time=900)]
    shown = [
        event(f"u{user}", video, 9.5, watch_time=40 * (video == "a"))
        for user in range(10)
        for video in "abcd"
    ]
    settings = {"split.holdout": "1d", "ranker.weighting": weighting}
    jobs = Jobs(Logs(before, before + shown).with_settings(settings).write(tmp_path), as_of=day(10))

    def score(at):
        """Slightly apart, so that each user is a tenth."""
        return right + 1e-5 * np.array([int(user[1:]) for user in at.user_ids.to_pylist()])

    quality = judge_ranking(Holdout(jobs.store, jobs.window), {RANKER: score})
    points = [(own.predicted, own.observed) for own in quality.calibration]
    assert np.array(points) == pytest.approx(np.full((10, 2), right), rel=1e-3)
    assert quality.weighting == weighting


def test_evaluate_and_publish_are_told_the_weighting(service_run, service):
    inputs = new_run(load_config(service_run.config_file, ["ranker.weighting=equal"]), "").inputs
    stages = {stage.id: stage for stage in build_pipeline(inputs).components}
    for name in ("Evaluate", "Publish"):
        settings = json.loads(stages[name].exec_properties["settings"])
        assert settings["ranker"]["weighting"] == "equal"
    assert service.manifest.weighting == "watch-time"


def test_the_report_does_not_call_odds_seconds(service_run, tmp_path):
    run = service_run.summary.model_copy(update={"folder": tmp_path}, deep=True)
    run.evaluation.ranking.weighting = "equal"
    page = write_report(run, Output(tmp_path)).read_text(encoding="utf-8")
    assert "observed clicks per unclicked impression" in page
    assert "predicted seconds" not in page
    assert "orders by watch time" not in page


@pytest.mark.parametrize(
    ("recorded", "heading"), [({"weighting": "equal"}, "click odds"), ({}, "score")]
)
def test_the_terminal_claims_only_what_the_bundle_records(
    service_run, command, tmp_path, recorded, heading
):
    file = shutil.copytree(service_run.summary.bundle, tmp_path / "bundle") / "manifest.json"
    fields = json.loads(file.read_text())
    fields.pop("weighting", None)
    file.write_text(json.dumps(fields | recorded))
    assert heading in command("recommend", file.parent, "--user", "u17").splitlines()[0]


def test_an_evaluation_without_a_weighting_still_opens(service_run):
    stored = service_run.summary.evaluation.ranking.model_dump(exclude={"weighting"})
    assert RankingQuality.model_validate(stored).weighting == "watch-time"


def test_openapi_says_what_a_score_is():
    row = make_app(None, None).openapi()["components"]["schemas"]["Recommendation"]
    assert "odds of a click" in row["properties"]["score"]["description"]
