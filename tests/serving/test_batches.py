"""Requests that wait together are answered together, each as it would be alone."""

import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from nextwatch.errors import InputError
from nextwatch.serving import Recommender
from nextwatch.serving.http import batcher
from nextwatch.serving.http.app import make_app
from nextwatch.serving.http.bodies import RecommendRequest, SimilarRequest

SCORES = ("score", "candidate_score")
ALIKE = [
    {"user": "u17"},
    {},
    {"user": "u17", "history": ["v3", "never seen"]},
    {"user": "a stranger", "attributes": {"age": 30}},
    {"user": "u4", "context": {"device": "tv"}},
    {"user": "u5", "searches": ["guitar"], "time": "2026-03-08"},
    {"user": "u6", "time": "2026-03-14"},
    {"user": "u17", "block": [f"v{n}" for n in range(150)]},
    {"user": "u17", "seed_video": "v3"},
    {"seed_video": "v9", "block": ["v10", "never seen"]},
    {"user": "u17"},
]
VARIED = [
    {"k": 3},
    {"rank": False},
    {"allow": ["v70", "v71"]},
    {"allow": []},
    {"where": {"duration_seconds": {"max": 300}}},
    {"impressions": ["v4"]},
    {"candidates": ["v200"]},
]


@pytest.fixture
def held(monkeypatch):
    """Holds up the first batch until it is released, and notes the size of each."""
    state = SimpleNamespace(started=Event(), release=Event(), sizes=[])

    def answers(self, questions, usual=Recommender.answers):
        state.started.set()
        state.release.wait(60)
        state.sizes.append(len(questions))
        if any(own.user == "poison" for own in questions):
            raise RuntimeError("a fault of ours")
        return usual(self, questions)

    monkeypatch.setattr(Recommender, "answers", answers)
    yield state
    state.release.set()


def together(recommender, held, bodies):
    server = batcher.Batcher(SimpleNamespace(recommender=recommender))
    server.submit(RecommendRequest())
    assert held.started.wait(60), "a lone request waited for others"
    kinds = [SimilarRequest if "video" in body else RecommendRequest for body in bodies]
    answers = [server.submit(kind(**body)) for kind, body in zip(kinds, bodies, strict=True)]
    held.release.set()
    for own in answers:
        own.exception(60)
    return answers


def assert_as_alone(recommender, bodies, answers):
    for body, answer in zip(bodies, answers, strict=True):
        alone = [
            row | {name: pytest.approx(row[name], 1e-3, 1e-4) for name in SCORES if row[name]}
            for row in recommender.recommend(**body)
        ]
        assert answer.result().recommendations == alone, body


def test_different_users_histories_seeds_and_blocks_share_one_batch(service, held):
    answers = together(service, held, ALIKE)
    assert held.sizes == [1, len(ALIKE)]
    assert_as_alone(service, ALIKE, answers)


def test_no_request_is_given_anothers_options(service, held):
    bodies = [own | options for options in VARIED for own in ALIKE[-4:]]
    answers = together(service, held, bodies)
    assert held.sizes == [1, *[4] * (len(VARIED) - 1), 1, 1, 1, 1]
    assert_as_alone(service, bodies, answers)


def test_a_bundle_of_watches_alone_is_batched_too(cycle, held):
    bodies = [{"user": "a"}, {"history": ["c"]}, {}, {"user": "u30", "history": ["a"]}]
    assert_as_alone(cycle, bodies, together(cycle, held, bodies))


def test_a_request_that_fails_fails_alone(service, held):
    bodies = [{"context": {"mood": "sad"}}, {"user": "poison"}, {"user": "u17"}, {"video": "v3"}]
    wrong, poison, right, similar = together(service, held, bodies)
    assert isinstance(wrong.exception(), InputError)
    assert isinstance(poison.exception(), RuntimeError)
    assert right.result().recommendations == service.recommend("u17")
    assert similar.result().recommendations == service.similar("v3")


def test_a_server_that_is_far_behind_takes_on_no_more(cycle, held, monkeypatch):
    monkeypatch.setattr(batcher, "LONGEST_WAIT", 0.05)
    server = batcher.Batcher(SimpleNamespace(recommender=cycle))
    server.submit(RecommendRequest())
    held.started.wait(60)
    waiting = server.submit(RecommendRequest())
    time.sleep(0.1)
    with pytest.raises(batcher.OverloadedError):
        server.submit(RecommendRequest())
    held.release.set()
    assert waiting.result(60) == server.submit(RecommendRequest()).result(60)


def test_past_its_capacity_it_answers_503_at_once_and_then_recovers(cycle, held, monkeypatch):
    monkeypatch.setattr(batcher, "MOST_WAITING", 2)
    monkeypatch.setattr(batcher, "LONGEST_WAIT", 60)
    app = make_app(SimpleNamespace(recommender=cycle, problem=None), None)
    with TestClient(app, "http://localhost") as client, ThreadPoolExecutor(8) as pool:
        asked = [pool.submit(client.post, "/recommend", json={})]
        held.started.wait(60)
        asked += [pool.submit(client.post, "/recommend", json={}) for _ in range(3)]
        refused = next(as_completed(asked, 30)).result()
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert client.get("/health").status_code == 200
        held.release.set()
        assert sorted(own.result().status_code for own in asked) == [200, 200, 200, 503]
        assert client.post("/recommend", json={}).status_code == 200
