"""The shape of both models, on transformed batches."""

import time

import keras
import numpy as np
import pytest
from scipy.special import log_softmax

from nextwatch.models.candidate.model import OUTPUT_SPACE, CandidateModel
from nextwatch.models.ranker.model import RankerModel
from nextwatch.models.sizes import candidate_sizes, embedding_width, ranker_sizes
from nextwatch.models.training.step import TrainingStep
from nextwatch.models.training.tensorflow_backend import TensorFlowBackend
from nextwatch.schemas.features import Feature, Kind
from nextwatch.schemas.sections import NetworkSettings
from tests.tiny_logs import Logs, event

VIDEOS = 100
HISTORY = Feature("history", Kind.SEQUENCE, "video")
RANKER_FEATURES = [
    Feature("video", Kind.ID, "video"),
    Feature("last_watched", Kind.ID, "video"),
    Feature("recently_watched", Kind.BAG, "video"),
    Feature("age", Kind.NUMBER),
]
PAPER = {"preset": "paper"}
SMALL_PAPER = PAPER | {"candidate.width": 8, "candidate.layers": [16, 8]}


def config(settings):
    keras.utils.set_random_seed(0)
    return Logs([event("ann", "a", 1)], settings=settings).config


def candidate_model(settings):
    own, ids = config(settings), {"video": VIDEOS}
    targets = {"label": np.arange(1, VIDEOS + 1), "weight": np.ones(VIDEOS), "age": np.ones(VIDEOS)}
    return CandidateModel([HISTORY], ids, targets, candidate_sizes(own, ids, VIDEOS), own)


def ranking_model(settings):
    own, ids = config(settings), {"video": VIDEOS}
    targets = {"clicked": np.array([0, 1]), "watch_time": np.array([0, 5])}
    return RankerModel(RANKER_FEATURES, ids, targets, ranker_sizes(own, ids, 2), own)


def batch(**columns):
    arrays = {name: np.array(values) for name, values in columns.items()}
    return {name: own.astype(f"{own.dtype.kind}4") for name, own in arrays.items()}


def training_step(model, example, precision="float32"):
    return TrainingStep(model, example, NetworkSettings(), 0, TensorFlowBackend("CPU:0", precision))


def tables(model):
    return {space: table.values for space, table in model.embeddings.tables.items()}


def user_vectors(model, *histories):
    return model.outputs(model.inputs(batch(history=histories)))["user_vector"].numpy()


def impression(video=1, last_watched=2, recently_watched=(3, 0), age=(0.25, 0.0625, 0.5, 1.0)):
    return batch(
        video=[video], last_watched=[last_watched], recently_watched=[recently_watched], age=[age]
    )


def watch_time(model, **features):
    return model.outputs(model.inputs(impression(**features)))["watch_time"].numpy().item()


def dense_layers(model):
    return [(layer.units, layer.activation.__name__) for layer in model.layers.tower.stack]


@pytest.mark.parametrize("settings", [SMALL_PAPER, {"candidate.mask_watched": False}])
def test_the_candidate_loss_is_a_softmax_of_dot_products_with_the_served_vectors(settings):
    model = candidate_model(settings)
    example = batch(history=[[3, 4]], label=[7], weight=[2.0], age=[0.0])
    loss = training_step(model, example).losses(example, 0.5).item()
    logits = model.video_vectors() @ user_vectors(model, [3, 4])[0]
    assert loss == pytest.approx(-2 * log_softmax(logits)[7 - 1], rel=1e-5)


def test_the_output_vectors_are_a_table_apart_from_the_input_embeddings():
    model = candidate_model(SMALL_PAPER)
    users, videos = user_vectors(model, [3, 4]), model.video_vectors().copy()
    tables(model)["video"] *= 2
    np.testing.assert_array_equal(model.video_vectors(), videos)
    assert not np.allclose(user_vectors(model, [3, 4]), users)


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({}, np.mean),
        ({"candidate.pooling": "sum"}, np.sum),
        ({"candidate.pooling": "max"}, np.max),
    ],
)
def test_the_paper_averages_the_known_watches_and_its_ablations_do_otherwise(settings, pool):
    model = candidate_model(SMALL_PAPER | settings)
    table = tables(model)["video"]
    table[9] = pool(table[[3, 4, 5]], axis=0)
    several, pooled, empty = user_vectors(model, [3, 0, 4, 5], [9, 0, 0, 0], [0, 0, 0, 0])
    assert several == pytest.approx(pooled, abs=1e-6)
    assert several != pytest.approx(empty, abs=1e-4)


def test_the_default_tells_the_order_of_watches():
    forwards, backwards = user_vectors(candidate_model({}), [3, 4, 5], [5, 4, 3])
    assert not np.allclose(forwards, backwards, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [(2048, "relu"), (1024, "relu"), (512, "relu"), (256, "relu")]),
        ({"candidate.layers": [256]}, [(256, "relu")]),
        ({"candidate.layers": []}, [(256, "linear")]),
    ],
)
def test_the_papers_tower_halves_and_depth_zero_is_one_linear_map(settings, expected):
    model = candidate_model(PAPER | settings)
    assert user_vectors(model, [3]).shape == (1, 256)
    assert model.video_vectors().shape == (VIDEOS, 256)
    assert dense_layers(model) == expected


def test_the_papers_ranker_is_the_best_of_its_table():
    hidden = [(1024, "relu"), (512, "relu"), (256, "relu")]
    assert dense_layers(ranking_model(PAPER)) == [*hidden, (1, "linear")]


def test_a_step_changes_only_the_batchs_rows():
    model = candidate_model({"candidate.negatives": 4, "candidate.dropout": 0})
    first = batch(history=[[4, 3]], label=[8], weight=[1.0], age=[0.0])
    step = training_step(model, first)

    def rows_moved_by_a_step_on(example):
        before = {space: table.copy() for space, table in tables(model).items()}
        step.train([(example, 1.0)])
        moved = {space: (table != before[space]).any(1) for space, table in tables(model).items()}
        return {space: set(np.flatnonzero(rows)) for space, rows in moved.items()}

    assert rows_moved_by_a_step_on(first)["video"] == {3, 4}
    # An optimiser with momentum would go on moving row 4.
    moved = rows_moved_by_a_step_on(first | batch(history=[[3, 0]], label=[7]))
    assert moved["video"] == {3}
    assert 7 in moved[OUTPUT_SPACE]
    assert len(moved[OUTPUT_SPACE]) <= 1 + 4


def trained_weights(*, slow=None, precision="float32"):
    """After ten steps, with one of the threads held up."""
    model, random = candidate_model({"candidate.negatives": 20}), np.random.default_rng(0)
    ids = random.integers(VIDEOS, size=(10, 8, 5))
    batches = [
        batch(history=own, label=own[:, 0] + 1, weight=[1.0] * 8, age=[0.0] * 8) for own in ids
    ]
    step, start = training_step(model, batches[0], precision), tables(model)["video"].copy()
    if slow:
        owner = {"_step": step, "descend": model.embeddings, "samples": model}[slow]
        real = getattr(owner, slow)
        setattr(owner, slow, lambda *arguments: time.sleep(0.02) or real(*arguments))
    step.train((own, 1.0) for own in batches)
    return tables(model)["video"] - start


def test_a_seed_gives_the_same_weights_whichever_thread_is_slow():
    moved = trained_weights()
    assert moved.any()
    for slow in ("_step", "descend", "samples"):
        np.testing.assert_array_equal(trained_weights(slow=slow), moved)


def test_bfloat16_learns_nearly_what_float32_does():
    exact, rounded = trained_weights(), trained_weights(precision="bfloat16")
    assert 0 < np.linalg.norm(rounded - exact) < 0.1 * np.linalg.norm(exact)


def test_dropout_keeps_its_share_and_differs_from_step_to_step():
    model, random = candidate_model({"candidate.dropout": 0.25}), np.random.default_rng(0)
    user_vectors(model, [3])
    first, second = (model.layers.tower.noise(64, random, "float32")["dropout"] for _ in range(2))
    assert ((first == 0).mean(), first.mean()) == pytest.approx((0.25, 1), abs=0.03)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.25**2, abs=0.02)


def test_unknown_ids_and_empty_bags_stay_zero_in_training():
    model = ranking_model({"ranker.dropout": 0})
    example = impression(video=0, last_watched=2, recently_watched=[0, 0])
    example |= batch(clicked=[1.0], watch_time=[60.0])
    before = tables(model)["video"].copy()
    training_step(model, example).train([(example, 1.0)])
    assert np.flatnonzero((tables(model)["video"] != before).any(axis=1)).tolist() == [2]
    assert not np.any([model.inputs(example)[name] for name in ("video", "recently_watched")])


def test_video_features_share_one_table_in_which_an_unknown_id_is_zero_and_a_bag_the_mean():
    model = ranking_model({})
    (table,) = tables(model).values()
    inputs = model.inputs(impression(video=5, last_watched=0, recently_watched=[5, 0, 6]))
    assert inputs["video"][0].numpy() == pytest.approx(table[5])
    assert inputs["recently_watched"][0].numpy() == pytest.approx((table[5] + table[6]) / 2)
    assert not inputs["last_watched"].numpy().any()


def test_features_that_share_a_table_enter_the_network_separately():
    model = ranking_model({})
    assert watch_time(model, video=1, last_watched=2) != watch_time(model, video=2, last_watched=1)


@pytest.mark.parametrize("powers", [True, False])
def test_the_powers_of_a_number_reach_the_network_unless_switched_off(powers):
    model = ranking_model({"ranker.powers": powers})
    plain = watch_time(model, age=[0.25, 0.0, 0.0, 1.0])
    assert watch_time(model, age=[0.75, 0.0, 0.0, 1.0]) != plain
    assert (watch_time(model, age=[0.25, 0.5, 0.0, 1.0]) != plain) == powers
    assert (watch_time(model, age=[0.25, 0.0, 0.5, 1.0]) != plain) == powers


def test_embedding_width_grows_with_the_logarithm_of_the_vocabulary():
    widths = [embedding_width(10**power) for power in (2, 4, 6)]
    assert widths[-1] == 32
    assert np.diff(widths) == pytest.approx([widths[0]] * 2, abs=1)
