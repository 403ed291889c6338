"""The metrics against plain loops and against scikit-learn."""

from itertools import combinations, product

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score

from nextwatch.evaluation.bootstrap import Bootstrap
from nextwatch.evaluation.list_metrics import DEPTHS, list_metrics, overlap
from nextwatch.evaluation.pair_metrics import misordered_pairs

USERS, VIDEOS = 40, 400


@pytest.fixture(scope="module")
def relevant():
    """[users, videos] with videos in each user's listed order. Lists show only the first half."""
    random = np.random.default_rng(0)
    watched = random.random((USERS, VIDEOS)) < np.geomspace(0.002, 0.7, USERS)[:, None]
    watched[np.arange(USERS), random.integers(VIDEOS, size=USERS)] = True
    return watched


def metrics_of(relevant, is_next=None):
    listed = relevant[:, : max(DEPTHS)]
    is_next = listed if is_next is None else is_next[:, : max(DEPTHS)]
    return list_metrics(is_next, listed, relevant.sum(axis=1))


@pytest.mark.parametrize("depth", DEPTHS)
def test_list_metrics_match_plain_loops(relevant, depth):
    next_places = [np.flatnonzero(row)[row.sum() // 3] for row in relevant]
    metrics = metrics_of(relevant, np.eye(VIDEOS, dtype=bool)[next_places])
    for user, row in enumerate(relevant):
        hit_ranks = [rank for rank in range(1, depth + 1) if row[rank - 1]]
        expected = {
            "HR": next_places[user] < depth,
            "precision": len(hit_ranks) / depth,
            "recall": len(hit_ranks) / sum(row),
            "MAP": sum(hits / rank for hits, rank in enumerate(hit_ranks, 1)) / sum(row),
        }
        for name, value in expected.items():
            assert metrics[f"{name}@{depth}"][user] == pytest.approx(float(value))


@pytest.mark.parametrize("depth", DEPTHS)
def test_ndcg_matches_scikit_learn(relevant, depth):
    expected = [ndcg_score([row], [-np.arange(VIDEOS)], k=depth) for row in relevant]
    assert metrics_of(relevant)[f"NDCG@{depth}"] == pytest.approx(expected)


def test_map_matches_scikit_learn_where_the_list_holds_every_watch(relevant):
    depth = max(DEPTHS)
    listed = relevant[relevant[:, :depth].any(axis=1), :depth]
    expected = [average_precision_score(row, -np.arange(depth)) for row in listed]
    assert metrics_of(listed)[f"MAP@{depth}"] == pytest.approx(expected)


def test_overlap_is_the_mean_share_that_two_lists_have_in_common():
    random = np.random.default_rng(0)
    lists = [random.permutation(30)[:10] for _ in range(8)]
    expected = np.mean([len(set(a) & set(b)) / 10 for a, b in combinations(lists, 2)])
    assert overlap(np.concatenate(lists), len(lists)) == pytest.approx(expected)


def impressions(seed, count=200):
    """Pages, scores with many ties, and clicks."""
    random = np.random.default_rng(seed)
    scores = random.integers(-4, 5, count).astype(np.float32)
    return random.integers(40, size=count), scores, random.normal(size=count) + scores / 4 > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_misordered_pairs_match_a_plain_loop(seed):
    pages, scores, clicked = impressions(seed)
    wrong, pairs = np.zeros(len(pages)), np.zeros(len(pages))
    for click, skip in product(np.flatnonzero(clicked), np.flatnonzero(~clicked)):
        if pages[click] == pages[skip]:
            pairs[click] += 1
            wrong[click] += (scores[skip] > scores[click]) + (scores[skip] == scores[click]) / 2
    np.testing.assert_array_equal(misordered_pairs(pages, scores, clicked), [wrong, pairs])


@pytest.mark.parametrize("seed", range(3))
def test_on_one_page_they_give_scikit_learns_auc(seed):
    pages, scores, clicked = impressions(seed)
    wrong, pairs = misordered_pairs(0 * pages, scores, clicked)
    assert 1 - wrong.sum() / pairs.sum() == pytest.approx(roc_auc_score(clicked, scores))


def test_a_bootstrap_interval_is_about_two_standard_errors_each_way():
    values = np.random.default_rng(0).normal(5, 1, 2_500)
    estimate = Bootstrap(len(values)).mean(values)
    assert estimate.value == pytest.approx(values.mean())
    reach = [estimate.value - estimate.low, estimate.high - estimate.value]
    assert reach == pytest.approx([1.96 / 50] * 2, rel=0.2)
