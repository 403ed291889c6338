"""The ranking network: from an impression's features to the log of its expected watch time."""

from collections.abc import Sequence

import keras
from keras import ops

from nextwatch.models.layers.inputs import Tensor, Tensors
from nextwatch.models.layers.tower import Tower
from nextwatch.schemas.features import Feature, Kind
from nextwatch.schemas.sections import Ranker

_WITHOUT_POWERS = [0, 3]
"""Of a number's four columns, x and the one that says it is present."""


class RankerLayers(keras.layers.Layer):
    """Gives logits, [batch, objectives].

    Args:
        base_logits: The best constant answers, which the network then only has to correct.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        layers: Sequence[int],
        base_logits: Sequence[float],
        settings: Ranker,
    ) -> None:
        super().__init__(autocast=False)
        self.base_logits = tuple(base_logits)
        self.plain_numbers = tuple(
            f.name for f in features if f.kind is Kind.NUMBER and not settings.powers
        )
        self.tower = Tower(features, layers, len(base_logits), settings)

    def call(self, inputs: Tensors, precision: str = "float32") -> Tensor:
        plain = {name: ops.take(inputs[name], _WITHOUT_POWERS, 1) for name in self.plain_numbers}
        logits = self.tower({**inputs, **plain}, precision=precision)
        return logits + ops.convert_to_tensor(self.base_logits)
