"""What the trainer and the export need of either model."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from nextwatch.models.layers.embeddings import Batch, Embeddings, embed
from nextwatch.schemas.features import Feature


class Model:
    """A network with its embedding tables and its loss."""

    features: Sequence[Feature]
    """What the network sees."""
    embeddings: Embeddings
    layers: keras.layers.Layer

    @property
    def training_features(self) -> Sequence[Feature]:
        """What is embedded for `losses`."""
        return self.features

    def with_samples(self, batch: Batch, offset: tf.Tensor) -> Batch:
        """Adds whatever a step draws at random. `offset` is uniform in [0, 1)."""
        return batch

    def losses(self, batch: Batch, inputs: Batch, *, training: bool) -> tf.Tensor:
        """The weighted loss of each example, [batch], from the embedded `training_features`."""
        raise NotImplementedError

    def inputs(self, batch: Batch) -> Batch:
        return embed(self.features, batch, self.embeddings.read(self.features, batch))

    def outputs(self, inputs: Batch) -> dict[str, tf.Tensor]:
        """What serving returns."""
        raise NotImplementedError
