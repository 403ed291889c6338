"""The stack of ReLU layers that both networks are built on."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import ops

from nextwatch.schemas.features import Feature, Kind
from nextwatch.schemas.sections import NetworkSettings

Tensor = Any
"""A tensor of any Keras backend."""

_ALIVE = keras.initializers.Constant(0.01)
"""With a bias of zero, a ReLU would never learn from a user about whom nothing is known."""


class Tower(keras.layers.Layer):
    """Joins features, [batch, any width] each, into [batch, outputs].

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
        super().__init__()
        self.features = tuple(features)
        self.levels, self.blank_share = settings.linear_path, settings.blank_share
        self.seeds = keras.random.SeedGenerator()
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.stack = [
            keras.layers.Dense(
                width, activation="relu", kernel_initializer="he_uniform", bias_initializer=_ALIVE
            )
            for width in layers
        ]
        if outputs:
            self.stack.append(keras.layers.Dense(outputs))
        self.linear = (
            keras.layers.Dense(outputs, use_bias=False) if settings.linear_path and layers else None
        )

    def call(self, inputs: Mapping[str, Tensor], training: bool = False) -> Tensor:
        joined = hidden = self.dropout(self._join(inputs, training), training=training)
        for layer in self.stack:
            hidden = layer(hidden)
        return hidden + self.linear(joined) if self.linear else hidden

    def _join(self, inputs: Mapping[str, Tensor], training: bool) -> Tensor:
        """A request may lack all of a user's attributes, or all context, so training does too."""
        groups: dict[str | None, list[Tensor]] = {}
        for feature in self.features:
            group = feature.name.partition("__")[0] if feature.optional else None
            values = inputs[feature.name]
            if self.levels and feature.kind in (Kind.ID, Kind.BAG):
                values = levelled(values)
            groups.setdefault(group, []).append(values)
        parts = []
        for group, members in groups.items():
            part = ops.concatenate(members, axis=1)
            if group and training:
                lots = keras.random.uniform((ops.shape(part)[0], 1), seed=self.seeds)
                part = part * ops.cast(lots >= self.blank_share, part.dtype)
            parts.append(part)
        return ops.concatenate(parts, axis=1)


def levelled(vectors: Tensor) -> Tensor:
    """Holds vectors below a root mean square of 1, so that no input drowns the others.

    Small ones stay small: they belong to ids of which little is known.
    """
    return vectors * ops.rsqrt(1 + ops.mean(ops.square(vectors), axis=-1, keepdims=True))
