"""Trains the blend by a softmax over each list of candidates."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nextwatch.arrays.columns import Flags, Floats, Ints
from nextwatch.models.blend.model import FOLDS, UNITS, Blend

FEWEST_LISTS = 30
"""With fewer, the starting weights stay."""
_STEPS, _BATCH, _RATE = 300, 48, 0.02
_PULLS = (5.0, 5.0, 1.0, 5.0)
"""Of each layer towards where it starts, against the loss of one list. Few lists move it little."""
_OWN_UNITS = np.eye(FOLDS, dtype=np.float32).repeat(UNITS, axis=0)


@dataclass(frozen=True)
class Lists:
    """Candidates among which is the video that was watched next."""

    signals: Floats
    """[lists, n, signals]"""
    filled: Flags
    """[lists, n], false where a short list is padded."""
    labels: Ints
    folds: Ints
    """[lists] each: the column of the watched video, and its user's fold."""


def train_blend(lists: Lists, starting: Mapping[str, float], seed: int) -> Blend:
    start = np.array([*starting.values()], np.float32)[:, None].repeat(FOLDS, axis=1)
    if len(lists.labels) < FEWEST_LISTS:
        hidden, limits = np.zeros((len(start), FOLDS * UNITS), np.float32), np.zeros(len(start))
        return Blend([*starting], start, hidden, hidden[0], 0 * _OWN_UNITS, limits, limits, start)

    seen = lists.signals[:1_000][lists.filled[:1_000]]
    mean, spread = seen.mean(axis=0, dtype=np.float64), seen.std(axis=0, dtype=np.float64)
    # A signal that hardly varies must not be blown up to look like one that does.
    mean, scale = mean.astype(np.float32), np.maximum(spread, 0.25).astype(np.float32)[:, None]
    linear, hidden, bias, output = _descend(lists, mean, scale, start * scale, seed)
    hidden /= scale
    low, high = lists.signals.min(axis=(0, 1)), lists.signals.max(axis=(0, 1))
    linear /= scale
    # The weight of a signal that hardly varied is noise, and must not sink a sudden hit.
    beyond = np.where(start > 0, np.maximum(linear, start), linear)
    return Blend([*starting], linear, hidden, bias - mean @ hidden, output, low, high, beyond)


def gradients(weights: list[Floats], batch: Lists) -> list[Floats]:
    """Of the summed cross-entropy, by `linear`, `hidden`, `bias` and `output`."""
    linear, hidden, bias, output = weights
    flat = batch.signals.reshape(-1, len(linear))
    units = flat @ hidden
    units += bias
    np.maximum(units, 0, out=units)
    logits = (linear.T @ flat.T + output.T @ units.T).reshape(FOLDS, *batch.filled.shape)
    logits = np.where(batch.filled, logits, -np.inf)
    errors = np.exp(logits - logits.max(axis=2, keepdims=True))
    errors /= errors.sum(axis=2, keepdims=True)
    errors[:, np.arange(len(batch.labels)), batch.labels] -= 1
    errors[batch.folds, np.arange(len(batch.folds))] = 0
    errors = errors.reshape(FOLDS, -1).T
    by_unit = errors @ output.T
    by_unit *= units > 0
    by_bias = np.ones(len(flat), flat.dtype) @ by_unit
    return [flat.T @ errors, flat.T @ by_unit, by_bias, units.T @ errors * _OWN_UNITS]


def _descend(lists: Lists, mean: Floats, scale: Floats, start: Floats, seed: int) -> list[Floats]:
    """Adam on standardised signals, at a rate that falls to zero."""
    random, count = np.random.default_rng(seed), len(lists.labels)
    hidden = random.standard_normal((len(start), FOLDS * UNITS), np.float32) / len(start) ** 0.5
    output = random.standard_normal(_OWN_UNITS.shape, np.float32) * _OWN_UNITS / 10
    weights = [start.copy(), hidden, np.zeros(FOLDS * UNITS, np.float32), output]
    means, squares = ([np.zeros_like(own) for own in weights] for _ in range(2))
    for step in range(1, _STEPS + 1):
        drawn = random.integers(count, size=_BATCH)
        signals = (lists.signals[drawn] - mean) / scale.T
        batch = Lists(signals, lists.filled[drawn], lists.labels[drawn], lists.folds[drawn])
        rate = _RATE * (1 - step / _STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        parts = zip(
            weights,
            gradients(weights, batch),
            [start, 0, 0, 0],
            _PULLS,
            means,
            squares,
            strict=True,
        )
        for own, gradient, home, pull, running, square in parts:
            gradient = gradient / _BATCH + pull / count * (own - home)
            running += 0.1 * (gradient - running)
            square += 0.01 * (gradient**2 - square)
            own -= rate * running / (np.sqrt(square) + 1e-6)
    return weights
