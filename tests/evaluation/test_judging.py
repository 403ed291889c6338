"""Whole evaluations of hold-outs that are small enough to work out on paper."""

import numpy as np
import pytest

from nextwatch.evaluation.baselines import CO_WATCH, RECENT_POPULARITY, baselines
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.ranking import RANKER, judge_ranking
from nextwatch.evaluation.retrieval import judge_retrieval
from nextwatch.schemas.summary import MODEL
from nextwatch.serving.request import Request
from tests.jobs import Jobs
from tests.tiny_logs import Logs, day, event, in_turn

# User, page, video, seconds watched. The ranker's order is that of the alphabet.
SHOWN = [
    ("ann", "p1", "a", 0),
    ("ann", "p1", "b", 30),
    ("ann", "p1", "c", 0),
    ("ann", "p2", "d", 100),
    ("ann", "p2", "e", 0),
    ("bob", "p1", "a", 0),
    ("bob", "p3", "f", 40),
]


def holdout(folder, logs):
    jobs = Jobs(logs.with_settings({"split.holdout": "1d"}).write(folder), as_of=day(10))
    return Holdout(jobs.store, jobs.window)


def ranking(folder, *, with_pages):
    impressions = [
        event(user, video, 9.5, watch_time=seconds, **({"page": page} if with_pages else {}))
        for user, page, video, seconds in SHOWN
    ]
    before = [event("ann", "a", 1, watch_time=0), event("ann", "z", 1, watch_time=900)]
    scorers = {
        RANKER: lambda at: np.array([-ord(video) for video in at.rows["video"].to_pylist()], float),
        "constant": lambda at: np.ones(len(at)),
    }
    return judge_ranking(holdout(folder, Logs(before, before + impressions)), scorers)


def test_the_loss_is_the_share_of_watch_time_in_misordered_pairs_of_a_page(tmp_path):
    quality = ranking(tmp_path, with_pages=True)
    assert (quality.pairs, quality.paired_by) == (3, "page")
    assert quality.losses[RANKER].value == pytest.approx(30 / (30 + 30 + 100))
    assert quality.losses["constant"].value == 0.5


def test_without_pages_pairs_are_within_a_users_day_and_the_report_says_so(tmp_path):
    quality = ranking(tmp_path, with_pages=False)
    assert (quality.pairs, quality.paired_by) == (7, "user's day")
    assert quality.losses[RANKER].value == pytest.approx((30 + 200 + 40) / (90 + 300 + 40))


@pytest.fixture(scope="module")
def three_videos(tmp_path_factory):
    """The last day of training has one favourite, and the days before it another."""
    long_ago = [w for n in range(5) for w in in_turn(f"u{n}", ["classic", "sequel"], start=1)]
    lately = [event("ann", "hit", 8.5), event("bob", "hit", 8.5), event("cy", "classic", 8.5)]
    held_out = in_turn("ann", ["brand new", "classic"], start=9.5) + in_turn("dee", ["hit"], 9.5)
    return holdout(tmp_path_factory.mktemp("judging"), Logs(long_ago + lately + held_out))


@pytest.mark.parametrize(
    ("name", "history", "expected"),
    [
        (RECENT_POPULARITY, [], ["hit", "classic", "sequel"]),
        (CO_WATCH, ["classic"], ["sequel", "hit"]),
    ],
)
def test_baselines_know_only_the_training_window(three_videos, name, history, expected):
    retriever = baselines(three_videos.store, three_videos.window)[name]
    at = Request(day(10), history=history).moment(three_videos.store, None)
    assert retriever.nominate(at, 10)["video"].to_pylist() == expected


def test_lists_are_judged_by_the_first_watch_and_by_all_watches_of_the_hold_out(three_videos):
    popular = baselines(three_videos.store, three_videos.window)[RECENT_POPULARITY]
    metrics = judge_retrieval(three_videos, {MODEL: popular}).recommenders[MODEL].metrics
    # Ann's list misses her first watch and starts with her second. Dee's starts with her only one.
    assert metrics["HR@10"].value == (0 + 1) / 2
    assert metrics["recall@10"].value == metrics["MAP@10"].value == (0.5 + 1) / 2
