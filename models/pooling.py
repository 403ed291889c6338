"""Turns a watch history into a vector of fixed width.

Both layers take `vectors` [batch, length, width], newest first, and `known` [batch, length]. The
vectors are zero wherever `known` is, and an empty history gives zero.
"""

import keras
import numpy as np
from keras import ops

from nextwatch.models.tower import Tensor, levelled

RECENCY_SCALES = (0.5, 3.0, 12.0, 1000.0)
"""How many watches back each bag reaches before training: from the last one to all of them."""


class PlainPooling(keras.layers.Layer):
    """The paper's mean, and the sum and maximum that it compares. Gives [batch, width]."""

    def __init__(self, how: str) -> None:
        super().__init__()
        self.how = how

    def call(self, vectors: Tensor, known: Tensor) -> Tensor:
        count = ops.sum(known, axis=1, keepdims=True)
        if self.how == "max":
            largest = ops.max(vectors - 1e9 * (1 - known[:, :, None]), axis=1)
            return ops.where(count > 0, largest, 0.0)
        total = ops.sum(vectors, axis=1)
        return total if self.how == "sum" else total / ops.maximum(count, 1.0)


class RecencyBags(keras.layers.Layer):
    """Several averages, each with learned weights by position. Gives [batch, bags * width]."""

    def build(self, vectors_shape: tuple[int, int, int]) -> None:
        initial = -np.arange(vectors_shape[1]) / np.array(RECENCY_SCALES)[:, None]
        self.log_weights = self.add_weight(
            shape=initial.shape, initializer=keras.initializers.Constant(initial.clip(min=-8))
        )

    def call(self, vectors: Tensor, known: Tensor) -> Tensor:
        weights = ops.exp(self.log_weights) * known[:, None, :]  # [batch, bags, length]
        weights = weights / (ops.sum(weights, axis=2, keepdims=True) + 1e-9)
        bags = levelled(ops.matmul(weights, vectors))
        return ops.reshape(bags, (-1, len(RECENCY_SCALES) * vectors.shape[2]))
