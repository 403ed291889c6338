"""What whole runs serve, also with a source, an objective and a rule from outside the package."""

import random
import re
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest

from nextwatch.arrays.columns import flags, ints
from nextwatch.models.ranker.objectives import OBJECTIVES, Objective
from nextwatch.pipeline.run import run_pipeline
from nextwatch.schemas.config_file import load_config
from nextwatch.serving import Recommender
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.ranking import ranker_inputs
from nextwatch.serving.request import Request
from nextwatch.serving.rules import RULES, Rule
from tests.tiny_logs import CYCLE, Logs, column, day, event, in_turn

SONGS = [f"song{n}" for n in range(40)]


def videos(rows):
    return column(rows, "video")


def published(logs, folder):
    summary = run_pipeline(load_config(logs.write(folder)))
    return summary, Recommender.load(summary.bundle)


@pytest.fixture(scope="module")
def music(tmp_path_factory):
    """Each user plays three favourites over and over."""
    draw, watches = random.Random(0), []
    for n in range(300):
        played = draw.choices(SONGS[n % 38 :][:3], k=12)
        watches += [own | {"watch_time": 60} for own in in_turn(f"u{n}", played, n / 300, 0.7)]
    uploads = dict.fromkeys(SONGS, 0) | {"unwatched": -300, "upcoming": 30, "just after": 9.2}
    catalogue = [{"id": video, "uploaded": day(on)} for video, on in uploads.items()]
    sources = ["all", "longest_watched.LongestWatched"]
    logs = Logs(
        watches, videos=catalogue, settings={"serving.sources": sources, "gate.enabled": True}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "examples")
        return published(logs, tmp_path_factory.mktemp("music"))


def test_where_people_watch_videos_again_their_favourites_are_offered(music):
    summary, recommender = music
    for n in range(0, 38, 5):
        rows = recommender.recommend(f"u{n}", k=3)
        assert set(videos(rows)) == set(SONGS[n:][:3])
        assert "nextwatch-rewatch" in column(rows, "source")
    assert summary.evaluation.retrieval.recommenders["rewatch"].metrics["HR@10"].value > 0.9


def test_where_they_do_not_none_is(service):
    for user in (f"u{n}" for n in range(20)):
        assert not {*videos(service.watched(user))} & {*videos(service.recommend(user, k=300))}


def test_a_video_that_nobody_has_watched_can_be_asked_for(music):
    _, recommender = music
    for video in ("unwatched", "upcoming"):
        assert videos(recommender.recommend("u1", allow=[video])) == [video]


def test_an_upload_just_after_the_logs_is_offered_and_one_that_is_weeks_away_is_not(music):
    summary, recommender = music
    assert summary.window.as_of < day(9.2)
    assert "just after" in videos(recommender.recommend("u1", k=99))
    late = {"uploaded": {"min": "2026-03-05"}}
    assert videos(recommender.recommend("u1", where=late)) == ["just after"]
    assert "upcoming" not in videos(recommender.similar("song1", k=99))


def test_a_source_with_nothing_to_go_by_is_not_judged_alone(cycle_run):
    judged = cycle_run.summary.evaluation.retrieval.recommenders
    assert set(judged) == {"nextwatch", "network", "trending", "co-watch"}


def test_a_source_from_outside_is_counted_blended_judged_and_served(music):
    summary, recommender = music
    assert "longest" in summary.evaluation.retrieval.recommenders.keys() & summary.blend.influences
    assert "longest: log minutes" in recommender.funnel.blend.signals
    assert "nextwatch-longest" in column(recommender.recommend(k=50), "source")


def test_a_seed_leads_to_the_next_episode_without_a_ranker(cycle):
    rows = cycle.recommend("a", seed_video=CYCLE[9], k=99)
    assert (rows[0]["video"], rows[0]["because"]) == (CYCLE[10], CYCLE[9])
    assert CYCLE[9] not in videos(rows)


def test_a_seed_leads_to_the_next_episode_with_a_ranker(service):
    corpus = service.funnel.corpus
    by_title = dict(
        zip(
            corpus.catalogue.titles(corpus.videos).to_pylist(),
            corpus.videos.to_pylist(),
            strict=True,
        )
    )
    sequels = {
        video: by_title[sequel]
        for title, video in by_title.items()
        if title and (sequel := re.sub(r"\b1$", "2", title)) != title and sequel in by_title
    }
    with_seed, without = (
        np.mean(
            [
                sequel in videos(service.recommend(seed_video=first if seeded else None, k=5))
                for first, sequel in sequels.items()
            ]
        )
        for seeded in (True, False)
    )
    assert len(sequels) >= 5
    assert with_seed > 0.6 > 0.2 > without


class Skipped(Objective):
    name = "skip_odds"

    def weights(self, outcomes, settings):
        return 1 - outcomes["clicked"], outcomes["clicked"]


@pytest.fixture(scope="module")
def baited(tmp_path_factory):
    """Clickbait is clicked four times as often as the documentary, for a twelfth of the time."""
    outcomes = {"documentary": (range(1), 60), "clickbait": (range(1, 5), 5)}
    impressions = [
        event(f"u{n}", video, 1 + n // 10 / 30, watch_time=seconds * (n % 10 in clicking))
        for video, (clicking, seconds) in outcomes.items()
        for n in range(3_000)
    ]
    watches = [own for own in impressions if own["watch_time"]]
    OBJECTIVES.append(Skipped())
    try:
        return published(Logs(watches, impressions), tmp_path_factory.mktemp("baited"))
    finally:
        OBJECTIVES.pop()


def test_clickbait_is_served_below_fewer_clicks_and_more_watch_time(baited):
    _, recommender = baited
    assert recommender.funnel.blend.clicked_share == 1
    assert videos(recommender.recommend(rank=False)) == ["clickbait", "documentary"]
    assert videos(recommender.recommend()) == ["documentary", "clickbait"]


def test_a_video_that_is_shown_in_vain_sinks_even_where_the_blend_decides(baited):
    rows = baited[1].recommend(impressions=["documentary"] * 3)
    assert videos(rows) == ["clickbait", "documentary"]


def test_another_objective_is_one_class_and_gets_a_head(baited):
    summary, recommender = baited
    at = recommender.moment(Request(summary.window.as_of))
    shown = at.take([0, 0]).with_columns(video=["documentary", "clickbait"])
    predicted = ExportedNetwork.load(summary.bundle / "ranker")(ranker_inputs(at, shown, [0, 0]))
    assert predicted["skip_odds"] == pytest.approx([9, 1.5], rel=0.4)
    assert predicted["seconds_if_watched"] == pytest.approx([60, 5], rel=0.25)


class NoBAndALast(Rule):
    def admits(self, moments, rows):
        return rows != self.corpus.videos.index("b").as_py()

    def arrange(self, lists):
        return lists.take(np.lexsort((flags(pc.equal(lists["video"], "a")), ints(lists["moment"]))))


def test_another_rule_is_one_class_and_holds_for_every_interface(cycle):
    RULES.append(NoBAndALast)
    try:
        listed, similar = cycle.recommend(history=CYCLE[-1:], k=99), cycle.similar("a", k=99)
        everyone = [
            video for own in cycle.recommend_all(k=99) for video in own["video"].to_pylist()
        ]
    finally:
        RULES.pop()
    assert videos(listed)[-1] == "a"
    assert {*videos(listed), *videos(similar), *everyone} == set(CYCLE) - {"b"}
