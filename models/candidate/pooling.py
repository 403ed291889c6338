"""Turns a watch history into a vector of fixed width.

The layers take the `sums` [stretches, batch, width] of the history's stretches, newest first, and
their `counts` [batch, stretches]. An empty history gives zero.
"""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from nextwatch.models.layers.inputs import Tensor
from nextwatch.models.layers.tower import levelled

RECENCY_SCALES = (0.5, 3.0, 12.0, 1000.0)
"""How many watches back each bag reaches before training: from the last one to all of them."""


def stretches(pooling: str, length: int) -> tuple[int, ...]:
    """How many watches back each stretch starts. The pooling cannot tell apart those within one."""
    if pooling == "recency":
        return (0, *(2**power for power in range((length - 1).bit_length())))
    return tuple(range(length)) if pooling == "max" else (0,)


def pooling_layer(pooling: str, starts: Sequence[int]) -> keras.layers.Layer:
    return RecencyBags(starts) if pooling == "recency" else PlainPooling(pooling)


class PlainPooling(keras.layers.Layer):
    """The paper's mean, and the sum and maximum that it compares. Gives [batch, width]."""

    def __init__(self, how: str) -> None:
        super().__init__()
        self.how = how

    def call(self, sums: Tensor, counts: Tensor) -> Tensor:
        if self.how == "max":
            largest = ops.max(sums - 1e9 * (1 - ops.transpose(counts)[:, :, None]), axis=0)
            return ops.where(ops.any(counts > 0, axis=1, keepdims=True), largest, 0.0)
        total = ops.squeeze(sums, axis=0)
        return total if self.how == "sum" else total / ops.maximum(counts, 1.0)


class RecencyBags(keras.layers.Layer):
    """Several averages, with a learned weight for each stretch. Gives [bags, batch, width]."""

    def __init__(self, starts: Sequence[int]) -> None:
        super().__init__()
        initial = -np.array(starts) / np.array(RECENCY_SCALES)[:, None]
        self.log_weights = self.add_weight(
            shape=initial.shape, initializer=keras.initializers.Constant(initial.clip(min=-8))
        )

    def call(self, sums: Tensor, counts: Tensor) -> Tensor:
        weights = ops.exp(self.log_weights)  # [bags, stretches]
        totals = ops.matmul(weights, ops.transpose(counts))
        bags = ops.matmul(weights, ops.reshape(sums, (sums.shape[0], -1)))
        bags = ops.reshape(bags, (len(RECENCY_SCALES), -1, sums.shape[2]))
        return levelled(bags, totals[:, :, None])
