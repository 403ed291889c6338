"""The little that the training step needs and `keras.ops` lacks: gradients, and a compiler."""

from collections.abc import Callable
from typing import Protocol

import keras
from llvmlite.binding import get_host_cpu_features

from nextwatch.arrays.columns import Arrays
from nextwatch.models.layers.inputs import Tensor, Tensors

Losses = Callable[[Tensors, Tensors], Tensor]
"""Of each example, from the sums of rows by table and from the numbers."""


class Backend(Protocol):
    """Its functions are compiled at their first call, for the shapes that it has."""

    name: str
    """Of the device, such as "CPU"."""
    precision: str
    """The type in which matrices are multiplied."""

    def put(self, arrays: Arrays) -> Tensors:
        """Copies to the device."""

    def evaluator(self, losses: Losses, layers: keras.layers.Layer) -> Losses:
        """Gives the losses on the host."""

    def trainer(
        self, losses: Losses, layers: keras.layers.Layer, optimiser: keras.optimizers.Optimizer
    ) -> Callable[[Tensors, Tensors, float], tuple[float, Arrays]]:
        """A step of the layers' weights at a learning rate.

        It gives the summed loss and its gradients for the sums, on the host.
        """


def processor_precision() -> str:
    """bfloat16 is faster only on a processor that has instructions for it."""
    return "bfloat16" if get_host_cpu_features().get("avx512bf16") else "float32"
