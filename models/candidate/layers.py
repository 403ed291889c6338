"""The candidate network: from a user's past and context to one vector."""

from collections.abc import Sequence

import keras

from nextwatch.models.candidate.pooling import pooling_layer
from nextwatch.models.layers.inputs import Tensor, Tensors, counts_name
from nextwatch.models.layers.tower import Tower
from nextwatch.schemas.features import Feature, Kind
from nextwatch.schemas.sections import Candidate


class CandidateLayers(keras.layers.Layer):
    """Gives [batch, outputs], or the last ReLU layer where `outputs` is None."""

    def __init__(
        self,
        features: Sequence[Feature],
        layers: Sequence[int],
        outputs: int | None,
        settings: Candidate,
    ) -> None:
        super().__init__(autocast=False)
        self.sequences = tuple(feature for feature in features if feature.kind is Kind.SEQUENCE)
        self.poolings = {
            sequence.name: pooling_layer(settings.pooling, sequence.stretches)
            for sequence in self.sequences
        }
        self.tower = Tower(features, layers, outputs, settings)

    def call(self, inputs: Tensors, precision: str = "float32") -> Tensor:
        pooled = {
            sequence.name: self.poolings[sequence.name](
                inputs[sequence.name], inputs[counts_name(sequence)]
            )
            for sequence in self.sequences
        }
        return self.tower({**inputs, **pooled}, precision=precision)
