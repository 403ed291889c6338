"""The gate's rules, on lists and scores whose quality is known."""

import random

import numpy as np
import pyarrow as pa
import pytest

from nextwatch.evaluation import gate_rules
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.ranking import CANDIDATE_SCORE, RANKER, judge_ranking
from nextwatch.models.index import ExactIndex
from nextwatch.schemas.summary import MODEL, UNRANKED, BlendSummary, Estimate, Evaluation
from tests import funnels
from tests.jobs import Jobs
from tests.tiny_logs import Logs, event

VIDEOS = pa.array([f"v{n}" for n in range(400)])
POPULARITY = 1 / np.arange(1, len(VIDEOS) + 1)


def holdout_of(logs, folder):
    jobs = Jobs(logs.with_settings({"split.holdout": "1d"}).write(folder))
    return jobs, Holdout(jobs.store, jobs.window)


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
    jobs, holdout = holdout
    corpus, baselines = jobs.counted("trending", "co-watch")
    known = corpus.rows(VIDEOS) >= 0
    generator, scores = np.random.default_rng(0), np.broadcast_to(scores, len(VIDEOS))[known]
    funnel = funnels.of_vectors(
        lambda at: generator.normal(scores, noise, (len(at), len(scores))),
        ExactIndex(np.eye(len(scores), dtype=np.float32)),
        VIDEOS.filter(known),
        corpus,
    )
    return funnels.quality(holdout, funnel, baselines)


@pytest.fixture(scope="module")
def holdout(tmp_path_factory):
    return holdout_of(Logs(popular_watches(500, seed=0)), tmp_path_factory.mktemp("popular"))


def test_a_random_model_is_clearly_worse_than_popularity(holdout):
    reasons = list(gate_rules.lags(judged(holdout, scores=0, noise=1)))
    assert any("clearly worse than trending" in reason for reason in reasons)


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


def test_a_blend_may_give_everyone_one_list(holdout):
    evaluation = Evaluation(retrieval=judged(holdout, np.log(POPULARITY), noise=0))
    assert gate_rules.refusals(evaluation, has_blend=False)
    assert not gate_rules.refusals(evaluation, has_blend=True)


def test_users_without_a_history_refuse_no_model(tmp_path):
    watches = popular_watches(500, seed=0)
    watches[3::4] = [own | {"user": "new " + own["user"]} for own in watches[3::4]]
    quality = judged(holdout_of(Logs(watches), tmp_path), scores=0, noise=1)
    assert (quality.users, quality.only_newcomers) == (500, True)
    assert not gate_rules.refusals(Evaluation(retrieval=quality), has_blend=False)


@pytest.mark.parametrize(
    ("hits", "seconds", "dropped"), [(-1, -1, True), (-1, 1, False), (1, -1, False)]
)
def test_a_ranker_may_trade_hits_for_seconds_but_not_lose_both(holdout, hits, seconds, dropped):
    def lead(value):
        return {UNRANKED: Estimate(value=value, low=value - 0.5, high=value + 0.5)}

    quality = judged(holdout, scores=0, noise=1)
    quality.recommenders[MODEL].metrics["seconds@10"] = Estimate(value=5, low=4, high=6)
    quality.recommenders[UNRANKED] = quality.recommenders[MODEL]
    quality.leads, quality.leads_in_seconds = lead(hits), lead(seconds)
    blend = BlendSummary(lists=100, learned=True, influences={}, clicked_share=0.9)
    assert bool(gate_rules.order_lag(quality, blend)) == dropped
    blend.clicked_share = 0.2
    assert not gate_rules.order_lag(quality, blend)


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
    assert bool(gate_rules.ranker_lag(judge_ranking(pages[1], scorers))) == dropped
