"""Runs the layers of the training step with TensorFlow."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from nextwatch.arrays.aligned import aligned
from nextwatch.arrays.columns import Arrays
from nextwatch.models.layers.inputs import Tensors
from nextwatch.models.training.backend import Losses, processor_precision
from nextwatch.models.training.devices import describe


class TensorFlowBackend:
    """A `Backend` on one of TensorFlow's devices."""

    def __init__(self, device: str, precision: str = "") -> None:
        self._device, self.name = device, describe(device)
        self.precision = precision or ("float32" if "GPU" in device else processor_precision())

    def put(self, arrays: Arrays) -> Tensors:
        with tf.device("CPU:0"):
            on_host = {name: _shared(values) for name, values in arrays.items()}
        with tf.device(self._device):
            return {name: tf.identity(tensor) for name, tensor in on_host.items()}

    def evaluator(self, losses: Losses, layers: keras.layers.Layer) -> Losses:
        return self._compiled(losses)

    def trainer(
        self, losses: Losses, layers: keras.layers.Layer, optimiser: keras.optimizers.Optimizer
    ) -> Callable[[Tensors, Tensors, float], tuple[float, Arrays]]:
        weights = layers.trainable_variables
        with tf.device(self._device):
            optimiser.build(weights)

        def step(sums: Tensors, numbers: Tensors, rate: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
            with tf.GradientTape() as tape:
                tape.watch(sums)
                loss = tf.reduce_sum(losses(sums, numbers))
            of_weights, of_sums = tape.gradient(loss, (weights, sums))
            optimiser.learning_rate.assign(rate)
            optimiser.apply(of_weights, weights)
            return loss, of_sums

        compiled = self._compiled(step)
        return lambda sums, numbers, rate: compiled(sums, numbers, np.float32(rate))

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        graph = tf.function(function, autograph=False)

        def call(*arguments: object) -> Any:
            with tf.device(self._device):  # It holds for one thread only.
                return tf.nest.map_structure(_on_host, graph(*arguments))

        return call


def _shared(values: NDArray[Any]) -> tf.Tensor:
    """On the same memory: `tf.constant` copies twice. As integers, since NumPy has no bfloat16."""
    bits = aligned(values).view(f"u{values.itemsize}")
    return tf.bitcast(tf.experimental.dlpack.from_dlpack(bits.__dlpack__()), values.dtype)


def _on_host(tensor: tf.Tensor) -> NDArray[Any]:
    return np.asarray(memoryview(tensor))
