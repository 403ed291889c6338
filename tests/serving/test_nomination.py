"""Lists from a real ScaNN index in which video n is everyone's n-th best."""

import numpy as np
import pyarrow as pa
import pytest

from nextwatch.models.index import SMALLEST_TREE, ScannIndex
from tests import funnels
from tests.tiny_logs import Logs, event, in_turn, moments


def numbered(start, stop):
    return [f"v{n}" for n in range(start, stop)]


def funnel(size):
    vectors = np.random.default_rng(0).normal(size=(size, 4)).astype(np.float32)
    vectors[:, 0] = np.linspace(9, -9, size)
    query = np.float32([[1, 0, 0, 0]])
    index = ScannIndex.build(vectors, query)
    return funnels.of_vectors(
        lambda at: query.repeat(len(at), 0), index, pa.array(numbered(0, size))
    )


def nominated(funnel, watched, k, settings=None):
    """A list for each of the histories in `watched`."""
    watches = [
        watch for n, own in enumerate(watched) for watch in in_turn(f"u{n}", own, step=0.001)
    ]
    timelines = Logs(watches, settings=settings or {}).timelines()
    at = moments(timelines, [event(f"u{n}", "", 99) for n in range(len(watched))])
    rows = funnel.lists(at, k).to_pylist()
    assert np.isfinite([row["candidate_score"] for row in rows]).all()
    return [[row["video"] for row in rows if row["moment"] == n] for n in range(len(watched))]


@pytest.mark.parametrize("size", [2, 17, 1_000])
def test_any_k_gives_that_many_distinct_videos_or_all_that_are_eligible(size):
    built = funnel(size)
    for k in (1, 2, 16, 17, 500, 5_000):
        assert nominated(built, [["v0"]], k) == [numbered(1, size)[:k]]


def test_watches_beyond_the_history_are_left_out_too():
    lists = nominated(funnel(1_000), [numbered(0, 300), ["v1"], numbered(0, 100)], k=10)
    assert lists == [numbered(300, 310), ["v0", *numbered(2, 11)], numbered(100, 110)]


def test_with_all_but_one_watched_that_one_comes_back():
    assert nominated(funnel(20), [numbered(0, 19)], k=10) == [["v19"]]


def test_rewatching_is_a_setting():
    lists = nominated(funnel(20), [numbered(0, 19)], k=10, settings={"serving.rewatch": True})
    assert lists == [numbered(0, 10)]


def test_a_tree_is_searched_to_its_last_leaf_if_need_be():
    unwatched = numbered(SMALLEST_TREE - 3, SMALLEST_TREE)
    watched = numbered(0, SMALLEST_TREE - 3)
    assert nominated(funnel(SMALLEST_TREE), [watched], k=10) == [unwatched]
