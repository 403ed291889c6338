"""The gate's gate_rules, on lists and scores whose quality is known."""

import random

import numpy as np
import pyarrow as pa
import pytest

from nextwatch.evaluation import gate_rules
from nextwatch.evaluation.baselines import baselines
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.ranking import CANDIDATE_SCORE, RANKER, judge_ranking
from nextwatch.evaluation.retrieval import judge_retrieval
from nextwatch.models.index import ExactIndex
from nextwatch.schemas.summary import MODEL
from nextwatch.serving.retrieval import Retriever
from tests.jobs import Jobs
from tests.tiny_logs import Logs, event

VIDEOS = pa.array([f"v{n}" for n in range(400)])
POPULARITY = 1 / np.arange(1, len(VIDEOS) + 1)


def holdout_of(logs, folder):
    jobs = Jobs(logs.with_settings({"split.holdout": "1d"}).write(folder))
    return Holdout(jobs.store, jobs.window)


def popular_watches(users, seed):
    """Everyone has the same taste, so nothing can beat popularity but by luck."""
    draw = random.Random(seed).choices
    return [
        event(f"u{user}", video, on_day)
        for user in range(users)
        for on_day, video in zip(
            (1, 8.2, 8.4, 10), draw(VIDEOS.to_pylist(), POPULARITY, k=4), strict=True
        )
    ]


def judged(holdout, scores, noise):
    """A model that gives every user `scores`, each with noise of their own."""
    generator = np.random.default_rng(0)
    index = ExactIndex(np.eye(len(VIDEOS), dtype=np.float32))
    model = Retriever.of(
        lambda at: generator.normal(scores, noise, (len(at), len(VIDEOS))), index, VIDEOS
    )
    return judge_retrieval(holdout, {MODEL: model, **baselines(holdout.store, holdout.window)})


@pytest.fixture(scope="module")
def holdout(tmp_path_factory):
    return holdout_of(Logs(popular_watches(500, seed=0)), tmp_path_factory.mktemp("popular"))


def test_a_random_model_is_clearly_worse_than_popularity(holdout):
    reasons = list(gate_rules.lags(judged(holdout, scores=0, noise=1)))
    assert any("clearly worse than recent popularity" in reason for reason in reasons)


@pytest.mark.parametrize("seed", range(5))
def test_noise_alone_refuses_no_model(tmp_path, seed):
    small = holdout_of(Logs(popular_watches(60, seed)), tmp_path)
    assert not list(gate_rules.lags(judged(small, np.log(POPULARITY), noise=0.3)))


def test_too_few_users_refuse_no_model(tmp_path):
    tiny = holdout_of(Logs(popular_watches(10, seed=0)), tmp_path)
    assert not list(gate_rules.lags(judged(tiny, -POPULARITY, noise=0)))


def test_one_list_for_everyone_is_refused_however_well_it_scores(holdout):
    quality = judged(holdout, np.log(POPULARITY), noise=0)
    assert not list(gate_rules.lags(quality))
    (reason,) = gate_rules.sameness(quality)
    assert "gives everyone one list" in reason


def test_lists_that_differ_pass(holdout):
    assert not list(gate_rules.sameness(judged(holdout, np.log(POPULARITY), noise=1)))


def test_a_small_catalogue_may_give_everyone_one_list(holdout):
    quality = judged(holdout, np.log(POPULARITY), noise=0)
    assert not list(gate_rules.sameness(quality.model_copy(update={"videos": 17})))


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """On each page "bait" is clicked briefly on two days in three, or else "film" for long."""
    impressions = [
        event(f"u{n}", video, on_day, clicked=clicked, watch_time=clicked * seconds)
        for n in range(300)
        for on_day in (1, 10)
        for video, clicked, seconds in [("bait", n % 3 > 0, 5), ("film", n % 3 == 0, 600)]
    ]
    watches = [event(row["user"], row["video"], 1) for row in impressions if row["clicked"]]
    return holdout_of(Logs(watches, impressions), tmp_path_factory.mktemp("pages"))


def preferring(video):
    return lambda at: (np.array(at.rows["video"].to_pylist()) == video) * 1.0


@pytest.mark.parametrize(
    ("ranker", "candidate", "dropped"),
    [("bait", "film", True), ("film", "bait", False), ("film", "film", False)],
)
def test_a_ranker_is_judged_by_watch_time_and_not_by_clicks(pages, ranker, candidate, dropped):
    scorers = {RANKER: preferring(ranker), CANDIDATE_SCORE: preferring(candidate)}
    assert bool(gate_rules.ranker_lag(judge_ranking(pages, scorers))) == dropped
