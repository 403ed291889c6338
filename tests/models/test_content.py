import numpy as np
import pyarrow as pa
import pytest

from nextwatch.logs.catalogue import Catalogue
from nextwatch.logs.readers.vectors import to_vectors
from nextwatch.models.candidate import content
from nextwatch.models.candidate.content import Content, without_vectors
from nextwatch.models.index import ExactIndex, ExtendedIndex

RANDOM = np.random.default_rng(0)
VIDEOS = pa.array([f"v{n}" for n in range(300)])
KINDS = np.arange(300) % 3
VECTORS = (np.eye(3)[KINDS] + RANDOM.normal(0, 0.3, (300, 3))).astype(np.float32)
EMBEDDINGS = RANDOM.normal(size=(3, 8))[KINDS] + RANDOM.normal(0, 0.3, (300, 8))
DESCRIPTIONS = {
    "title": [f"{['Cats', 'Cars', '料理'][kind]}, part {n}" for n, kind in enumerate(KINDS)],
    "channel": KINDS.astype(str),
    "embedding": to_vectors(pa.array(EMBEDDINGS.tolist())).values,
}


def fitted(names, titles=True):
    catalogue = Catalogue(pa.table({"video": VIDEOS} | {own: DESCRIPTIONS[own] for own in names}))
    watches = np.arange(200, 0, -1)
    return Content.fit(catalogue, VIDEOS[:200], VECTORS[:200], watches, titles=titles), catalogue


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_an_unwatched_video_lands_among_its_like(name, tmp_path):
    model, catalogue = fitted([name])
    model.write(tmp_path)
    vectors = Content.read(tmp_path).vectors(catalogue, VIDEOS[200:])
    assert (vectors.argmax(axis=1) == KINDS[200:]).all()


def test_titles_can_be_left_out():
    assert fitted(["title"], titles=False)[0] is None


def test_it_is_the_weighted_ridge_regression():
    model, catalogue = fitted(["embedding"])
    inputs = np.column_stack([catalogue.embeddings(VIDEOS[:200], 8), np.ones(200)])
    trust = np.arange(200, 0, -1) / (np.arange(200, 0, -1) + content._TRUSTED_WATCHES)
    penalty = np.diag([content._RIDGE] * 8 + [0])
    exact = np.linalg.solve(inputs.T * trust @ inputs + penalty, inputs.T * trust @ VECTORS[:200])
    assert np.allclose(np.vstack([model.weights, model.base]), exact, atol=1e-3)


def test_only_videos_that_are_out_get_one_and_the_newest_first():
    uploads = {"known": 1, "old": 2, "undated": None, "new": 9, "upcoming": 11}
    catalogue = Catalogue(pa.table({"video": [*uploads], "uploaded": [*uploads.values()]}))
    found = without_vectors(catalogue, pa.array(["known"]), 10)
    assert found.to_pylist() == ["new", "old", "undated"]


@pytest.mark.parametrize("depth", [1, 30, 300])
def test_an_extended_index_finds_what_a_whole_one_does(depth):
    extended = ExtendedIndex(ExactIndex(VECTORS[:280]), VECTORS[280:])
    queries = VECTORS[::7]
    assert np.array_equal(
        extended.search(queries, depth)[0], ExactIndex(VECTORS).search(queries, depth)[0]
    )
