from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from nextwatch.models.blend.model import FOLDS, UNITS, Blend
from nextwatch.models.blend.training import Lists, gradients, train_blend

STARTING = {"first": 0.5, "second": 0.5, "long history": 0.0}


def lists_by(true_logits, count=2_000, seed=0):
    random = np.random.default_rng(seed)
    signals = random.normal(size=(count, 20, 3)).astype(np.float32)
    signals[:, :, 2] = random.integers(2, size=(count, 1))
    filled = np.tile(np.arange(20) < 18, (count, 1))
    noisy = np.where(filled, true_logits(*signals.T).T + random.gumbel(size=filled.shape), -np.inf)
    return Lists(signals, filled, noisy.argmax(axis=1), np.arange(count) % FOLDS)


def loss(logits, lists):
    logs = log_softmax(np.where(lists.filled, logits, -np.inf), axis=1)
    return -logs[np.arange(len(logs)), lists.labels]


def test_gradients_are_those_of_finite_differences():
    random, lists = np.random.default_rng(0), lists_by(lambda a, b, _: a, count=6)
    own_units = np.eye(FOLDS).repeat(UNITS, axis=0)
    weights = [
        random.normal(size=shape) for shape in [(3, FOLDS), (3, FOLDS * UNITS), FOLDS * UNITS]
    ]
    weights.append(random.normal(size=own_units.shape) * own_units)

    def total(weights):
        blend = Blend([*STARTING], *weights, low=-np.inf, high=np.inf, beyond=weights[0])
        return sum(
            loss(blend.logits(lists.signals, np.full(6, fold)), lists)[lists.folds != fold].sum()
            for fold in range(FOLDS)
        )

    for part, gradient in enumerate(gradients(weights, lists)):
        step = 1e-6 * random.normal(size=gradient.shape) * (weights[part] != 0)
        moved = [own + step if number == part else own for number, own in enumerate(weights)]
        assert total(moved) - total(weights) == pytest.approx(np.sum(gradient * step), rel=1e-3)


def test_it_learns_which_source_to_trust_for_whom(tmp_path):
    def truth(first, second, long_history):
        return 2 * np.where(long_history, first, second)

    train_blend(lists_by(truth), STARTING, 0).write(tmp_path)
    unseen = lists_by(truth, seed=1)
    learned, best, linear = (
        loss(logits, unseen).mean()
        for logits in (
            Blend.read(tmp_path).logits(unseen.signals),
            truth(*unseen.signals.T).T,
            unseen.signals @ [1, 1, 0],
        )
    )
    assert learned - best < 0.25 * (linear - best)


def test_no_user_is_judged_by_a_network_that_learned_from_them():
    lists = lists_by(lambda first, second, _: 3 * first, count=300)
    changed = replace(lists, labels=np.where(lists.folds == 0, 0, lists.labels))
    one, other = (train_blend(own, STARTING, 0) for own in (lists, changed))
    for fold, same in enumerate([True, False, False]):
        logits = (own.logits(lists.signals, np.full(300, fold)) for own in (one, other))
        assert np.allclose(*logits, atol=1e-3) == same


def test_far_beyond_what_it_has_seen_more_of_a_good_signal_is_better():
    lists = lists_by(lambda first, second, _: 2 * first - second, count=300)
    far = np.array([[[0, 10, 0], [0, 20, 0], [10, 0, 0], [20, 0, 0]]], np.float32)
    (logits,) = train_blend(lists, STARTING, 0).logits(far)
    assert logits[1] - logits[0] == pytest.approx(10 * STARTING["second"], rel=1e-3)
    assert logits[3] - logits[2] > 15 * STARTING["first"]


def test_with_too_few_lists_the_starting_weights_stay():
    lists = lists_by(lambda first, second, _: -9 * first, count=10)
    logits = train_blend(lists, STARTING, 0).logits(lists.signals)
    assert np.allclose(logits, lists.signals @ [0.5, 0.5, 0], atol=1e-5)
