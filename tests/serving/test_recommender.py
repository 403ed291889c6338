"""Requests to published bundles."""

import math

import numpy as np
import pyarrow as pa
import pytest

from nextwatch.errors import InputError
from tests.tiny_logs import CYCLE, column


def videos(rows):
    return column(rows, "video")


def scores(rows):
    return {row["video"]: row["score"] for row in rows}


@pytest.fixture(scope="module")
def users(service):
    """Some who have watched something."""
    listed = next(service.recommend_all(k=1, rank=False))["user"].to_pylist()
    return [user for user in listed if service.watched(user)][:30]


def test_each_video_of_a_cycle_leads_to_the_next(cycle):
    following = [videos(cycle.recommend(history=[video], k=1)) for video in CYCLE]
    assert following == [[video] for video in [*CYCLE[1:], CYCLE[0]]]


@pytest.mark.parametrize("history", [[], ["never seen"], [""]])
def test_every_id_comes_back_exactly_and_nothing_else_does(cycle, history):
    assert sorted(videos(cycle.recommend(history=history, k=1_000))) == sorted(CYCLE)


def test_odd_user_ids_each_find_their_own_watches(cycle):
    assert [cycle.watched(user)[0]["video"] for user in CYCLE] == CYCLE


def test_an_id_may_be_given_as_a_number(cycle):
    assert cycle.recommend(user=7, history=[7]) == cycle.recommend(user="7", history=["7"])


def test_a_requests_history_follows_the_stored_one(cycle):
    rows = cycle.recommend(user="a", history=[CYCLE[5]], k=100)
    assert rows[0]["video"] == CYCLE[6]
    assert sorted(videos(rows)) == sorted(CYCLE[6:])


def test_a_user_who_has_watched_everything_gets_an_empty_list(cycle, service):
    assert cycle.recommend(history=CYCLE) == []
    assert service.recommend(history=service.funnel.corpus.videos.to_pylist()) == []


def test_an_unknown_user_with_one_watch_gets_a_personal_list(cycle):
    (row,) = cycle.recommend(user="stranger", history=["a"], k=1)
    assert (row["user"], row["video"], row["source"]) == ("stranger", "b", "nextwatch-history")
    assert row["because"] == "a"


@pytest.mark.parametrize(
    ("known", "source"),
    [
        ({}, "nextwatch-popular"),
        ({"attributes": {"language": ""}}, "nextwatch-popular"),
        ({"attributes": {"age": 16}}, "nextwatch-attributes"),
        ({"searches": ["chess"]}, "nextwatch-history"),
    ],
)
def test_without_watches_the_network_says_what_it_rests_on(service, known, source):
    rows = service.recommend(user="stranger", k=50, **known)
    assert set(column(rows, "source")) - {"nextwatch-trending", "nextwatch-new"} == {source}
    assert set(column(rows, "because")) == {None}


@pytest.mark.parametrize("user", ["known", "stranger", None])
def test_a_ranked_list_is_the_candidates_in_another_order_with_their_watch_times(
    service, users, user
):
    user = users[0] if user == "known" else user
    candidates = service.recommend(user, k=1_000, rank=False)
    ranked = service.recommend(user, k=1_000)

    assert column(candidates, "score") == column(candidates, "candidate_score")
    assert {row["video"]: row["candidate_score"] for row in ranked} == scores(candidates)
    assert videos(ranked) != videos(candidates)
    assert column(ranked, "rank") == list(range(1, len(ranked) + 1))
    assert np.mean(column(ranked, "score")[:10]) > np.mean(
        [*map(scores(ranked).get, videos(candidates)[:10])]
    )
    assert all(0 < score < math.inf for score in column(ranked, "score"))


@pytest.mark.parametrize("rank", [True, False])
def test_a_longer_list_starts_with_the_shorter_one(service, users, rank):
    for user in users:
        lists = [videos(service.recommend(user, k=k, rank=rank)) for k in (10, 60, 200, 1_000)]
        assert all(own == lists[-1][: len(own)] for own in lists)


def test_a_row_names_its_source_and_a_video_that_its_user_watched(service, users):
    rows = [row for user in users for row in service.recommend(user, k=50)]
    assert set(column(rows, "source")) >= {
        "nextwatch-co-watch",
        "nextwatch-history",
        "nextwatch-trending",
    }
    for row in rows[::7]:
        assert row["because"] in [*videos(service.watched(row["user"])), None]
        assert row["because"] or row["source"] != "nextwatch-co-watch"


def test_a_video_listed_twice_or_not_at_all_is_recommended_once(service):
    rows = service.recommend(k=1_000)
    assert sorted(videos(rows)) == sorted(service.funnel.corpus.videos.to_pylist())
    assert 0 < column(rows, "title").count(None) <= 30


def test_a_video_that_was_shown_and_skipped_ranks_lower_on_the_next_request(service, users):
    falls = []
    for user in users:
        best = service.recommend(user, k=1)[0]["video"]
        falls.append(videos(service.recommend(user, k=300, impressions=[best])).index(best))
    assert np.mean(np.array(falls) > 0) >= 0.7, falls


def test_skipping_one_video_leaves_the_scores_of_the_others(service, users):
    before = scores(service.recommend(users[0], k=1_000))
    skipped = next(iter(before))
    after = scores(service.recommend(users[0], k=1_000, impressions=[skipped]))
    assert after.pop(skipped) != before.pop(skipped)
    assert after == pytest.approx(before, rel=1e-4)


def test_lists_for_everyone_equal_those_of_single_requests(service, service_run, users):
    everyone = pa.concat_tables(service.recommend_all(k=3)).to_pylist()
    assert len(everyone) == 3 * service_run.summary.logs.users
    for user in users[:5]:
        own = [row for row in everyone if row["user"] == user]
        assert scores(own) == pytest.approx(scores(service.recommend(user, k=3)), rel=1e-4)


def test_extreme_values_in_a_request_give_finite_scores(service):
    for age in (math.inf, -1e300, math.nan):
        rows = service.recommend(attributes={"age": age}, time="2099-01-01")
        assert np.isfinite(column(rows, "score")).tolist() == [True] * 10


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"history": "v1"}, "history: expected a list"),
        ({"time": "soon"}, "time: expected a time"),
        ({"attributes": {"aeg": 30}}, "no column 'aeg'.*region, language, age"),
        ({"attributes": {"age": "old"}}, "expected a number for 'age'"),
        ({"context": {"device": ["tv", "phone"]}}, "context: expected .* for 'device'"),
    ],
)
def test_a_bad_request_is_explained(service, request_, message):
    with pytest.raises(InputError, match=message):
        service.recommend(**request_)
