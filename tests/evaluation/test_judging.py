"""Whole evaluations of hold-outs that are small enough to work out on paper."""

import numpy as np
import pyarrow as pa
import pytest

from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.ranking import RANKER, judge_ranking
from nextwatch.models.index import ExactIndex
from nextwatch.schemas.summary import MODEL
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.request import Request
from tests import funnels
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
    return jobs, Holdout(jobs.store, jobs.window)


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
    return judge_ranking(holdout(folder, Logs(before, before + impressions))[1], scorers)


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
    held_out = [*in_turn("ann", ["brand new", "classic"], start=9.5), event("cy", "hit", 9.5)]
    logs = Logs([*long_ago, *lately, *held_out, event("newcomer", "sequel", 9.5)])
    return holdout(tmp_path_factory.mktemp("judging"), logs)


def test_baselines_know_only_the_training_window(three_videos):
    jobs, _ = three_videos
    corpus, sources = jobs.counted("co-watch", "trending")
    at = Request(day(10), history=["classic"]).moment(jobs.store, None)
    nominations = Funnel(corpus, sources).nominations(at)
    followers, *_ = nominations.ranked(sources[0], 10)
    popular = [corpus.videos.take(own[0]).to_pylist() for own in nominations.ranked(sources[1], 10)]

    assert corpus.videos.take(followers[0]).to_pylist() == ["sequel"]
    assert (popular[2], popular[-1]) == (["hit", "sequel"], ["sequel", "hit"])


def in_order(videos):
    index = ExactIndex(np.arange(len(videos), 0, -1, np.float32)[:, None])
    return funnels.of_vectors(lambda at: np.ones((len(at), 1), np.float32), index, pa.array(videos))


def test_lists_are_judged_by_the_first_watch_and_by_all_watches_of_the_hold_out(three_videos):
    quality = funnels.quality(three_videos[1], in_order(["hit", "classic", "sequel"]))
    metrics = quality.recommenders[MODEL].metrics
    # Ann's list misses her first watch and starts with her second. Cy's starts with his only one.
    assert metrics["HR@10"].value == (0 + 1) / 2
    assert metrics["recall@10"].value == metrics["MAP@10"].value == (0.5 + 1) / 2


def test_users_without_a_history_are_only_a_slice(three_videos):
    quality = funnels.quality(three_videos[1], in_order(["sequel"]))
    own = quality.recommenders[MODEL]
    assert (quality.users, quality.slice_users["history none"]) == (2, 1)
    assert (own.metrics["HR@50"].value, own.slices["history none"].value) == (0, 1)
