import numpy as np
import pytest

from nextwatch.models.index import SMALLEST_TREE, TARGET_RECALL, ExactIndex, ScannIndex


def vectors(count, seed):
    """Of unequal lengths, so that the dot product is neither the cosine nor a distance."""
    random = np.random.default_rng(seed)
    return (random.normal(size=(count, 16)) * random.uniform(0.5, 2, (count, 1))).astype(np.float32)


VIDEOS, USERS = vectors(SMALLEST_TREE, seed=0), vectors(100, seed=1)


def best_by_dot_product(videos, depth):
    return np.argsort(-USERS @ videos.T, axis=1)[:, :depth]


@pytest.fixture(scope="module")
def tree():
    return ScannIndex.build(VIDEOS, vectors(200, seed=2))


@pytest.mark.parametrize("build", [ExactIndex, lambda videos: ScannIndex.build(videos, USERS)])
def test_a_small_catalogue_is_searched_exactly_by_dot_product(build):
    rows, scores = build(VIDEOS[:300]).search(USERS, 10)
    np.testing.assert_array_equal(rows, best_by_dot_product(VIDEOS[:300], 10))
    np.testing.assert_allclose(scores, np.einsum("ud,ukd->uk", USERS, VIDEOS[rows]), rtol=1e-4)


@pytest.mark.parametrize("depth", [10, 100, 364])
def test_a_tree_reaches_its_recall_for_users_that_it_was_not_tuned_on(tree, depth):
    found, exact = tree.search(USERS, depth)[0], best_by_dot_product(VIDEOS, depth)
    recall = np.mean([np.isin(own, rows) for own, rows in zip(exact, found, strict=True)])
    assert tree.summary.leaves
    assert tree.summary.recall >= TARGET_RECALL
    assert recall > TARGET_RECALL - 0.03


def test_a_search_as_deep_as_the_catalogue_finds_every_video(tree):
    assert sorted(tree.search(USERS[:1], len(VIDEOS))[0][0]) == list(range(len(VIDEOS)))


def test_a_tree_answers_the_same_after_a_move(tree, tmp_path):
    (tmp_path / "built").mkdir()
    tree.save(tmp_path / "built")
    moved = ScannIndex.load((tmp_path / "built").rename(tmp_path / "moved"))
    np.testing.assert_array_equal(moved.search(USERS, 50), tree.search(USERS, 50))


def test_a_short_result_is_padded_with_no_video_instead_of_the_first(tree, monkeypatch):
    monkeypatch.setattr(tree.summary, "leaves", 1)
    rows, scores = tree.search(USERS, 5_000)
    assert (rows == -1).any()
    assert np.isfinite(scores[rows >= 0]).all()
    assert (rows == 0).sum(axis=1).max() <= 1


def test_a_user_vector_that_is_not_finite_is_refused(tree):
    with pytest.raises(ValueError, match="finite"):
        tree.search(np.full((1, 16), np.nan, np.float32), 10)


@pytest.mark.parametrize(("videos", "depth"), [(50, 50), (700, 10), (50_003, 7), (50_003, 20_000)])
def test_exact_search_gives_the_highest_scores_whatever_the_shape(videos, depth):
    random = np.random.default_rng(0)
    vectors, queries = (random.integers(-9, 9, (n, 3)).astype(np.float32) for n in (videos, 130))
    rows, scores = ExactIndex(vectors).search(queries, depth)
    everything = queries @ vectors.T
    np.testing.assert_array_equal(scores, -np.sort(-everything)[:, :depth])
    np.testing.assert_array_equal(scores, np.take_along_axis(everything, rows, axis=1))
    assert all(len(set(own)) == depth for own in rows)
