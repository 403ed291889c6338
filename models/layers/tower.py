"""The stack of ReLU layers that both networks are built on."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from nextwatch.arrays.columns import Arrays
from nextwatch.models.layers.inputs import Tensor, Tensors
from nextwatch.schemas.features import Feature, Kind
from nextwatch.schemas.sections import NetworkSettings

_ALIVE = keras.initializers.Constant(0.01)
"""With a bias of zero, a ReLU would never learn from a user about whom nothing is known."""
_TINY = 1e-12
"""Keeps the gradient of an empty bag finite."""
_DROPOUT = "dropout"
_DROPOUT_MASKS = 1 << 18


class Tower(keras.layers.Layer):
    """Joins features, each [batch, any width] or a stack of those, into [batch, outputs].

    It draws nothing itself. In training, its inputs also hold the arrays of `noise`.

    Args:
        outputs: The width of a last linear layer. With None, the last ReLU layer is the output.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        layers: Sequence[int],
        outputs: int | None,
        settings: NetworkSettings,
    ) -> None:
        super().__init__(autocast=False)
        self.features = tuple(features)
        self.levels, self.blank_share = settings.linear_path, settings.blank_share
        self.dropout, self._kept = settings.dropout, np.empty(0)
        self.stack = [
            AnyPrecisionDense(
                width, activation="relu", kernel_initializer="he_uniform", bias_initializer=_ALIVE
            )
            for width in layers
        ]
        if outputs:
            self.stack.append(AnyPrecisionDense(outputs))
        self.linear = None
        if outputs and layers and settings.linear_path:
            self.linear = AnyPrecisionDense(outputs, use_bias=False)

    def call(self, inputs: Tensors, precision: str = "float32") -> Tensor:
        """The matrices are multiplied in `precision`. The result is float32."""
        joined = self._join(inputs, precision)
        hidden = joined = joined * inputs[_DROPOUT] if _DROPOUT in inputs else joined
        for layer in self.stack:
            hidden = layer(hidden)
        outputs = ops.cast(hidden, "float32")
        return outputs + ops.cast(self.linear(joined), "float32") if self.linear else outputs

    def noise(self, examples: int, random: np.random.Generator, precision: str) -> Arrays:
        """A request may lack all of a user's attributes, or all context, so training does too."""
        noise: Arrays = {
            group: (random.random((examples, 1)) >= self.blank_share).astype(np.float32)
            for group in dict.fromkeys(map(_group, self.features))
            if group
        }
        if self.dropout:
            # Each mask is a window on one long draw. Fresh ones would take a tenth of the step.
            size = examples * self.stack[0].kernel.shape[0]
            if len(self._kept) != size + _DROPOUT_MASKS:
                kept = random.random(size + _DROPOUT_MASKS, np.float32) >= self.dropout
                self._kept = (kept / (1 - self.dropout)).astype(precision)
            start = random.integers(_DROPOUT_MASKS)
            noise[_DROPOUT] = self._kept[start : start + size].reshape(examples, -1)
        return noise

    def _join(self, inputs: Tensors, precision: str) -> Tensor:
        groups: dict[str | None, list[Tensor]] = {}
        for feature in self.features:
            values = inputs[feature.name]
            if self.levels and feature.kind in (Kind.ID, Kind.BAG):
                values = levelled(values)
            if (group := _group(feature)) and group in inputs:
                values *= inputs[group]
            values = ops.cast(values, precision)
            parts = ops.unstack(values) if ops.ndim(values) == 3 else [values]
            groups.setdefault(group, []).extend(parts)
        return ops.concatenate([part for parts in groups.values() for part in parts], axis=1)


class AnyPrecisionDense(keras.layers.Dense):
    """Computes in the type of its input, from weights that stay float32."""

    def __init__(self, units: int, **options: object) -> None:
        super().__init__(units, autocast=False, **options)

    def call(self, inputs: Tensor) -> Tensor:
        outputs = ops.matmul(inputs, ops.cast(self.kernel, inputs.dtype))
        if self.use_bias:
            outputs = ops.add(outputs, ops.cast(self.bias, inputs.dtype))
        return self.activation(outputs)


def _group(feature: Feature) -> str | None:
    """The input that blanks the feature, with the others that a request gives or lacks with it."""
    return f"{feature.name.partition('__')[0]}_is_given" if feature.optional else None


def levelled(sums: Tensor, counts: Tensor = 1.0) -> Tensor:
    """Holds `sums / counts` below a root mean square of 1, so that no input drowns the others.

    Small ones stay small: they belong to ids of which little is known.
    """
    squares = ops.sum(sums * sums, axis=-1, keepdims=True) / sums.shape[-1]
    return sums * ops.rsqrt(counts * counts + squares + _TINY)
