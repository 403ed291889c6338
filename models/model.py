"""What the trainer and the export need of either model."""

from collections.abc import Mapping, Sequence

import keras
from keras import ops

from nextwatch.arrays.columns import Arrays
from nextwatch.models.embeddings.embeddings import Bags, Embeddings
from nextwatch.models.layers.inputs import Tensor, Tensors, by_feature, embedded
from nextwatch.schemas.features import Feature


class Model:
    """A network with its embedding tables and its loss.

    A batch has transformed features by name. Ids are int32, with 0 for padding and for an unknown
    id. They stay on the host, where `Arrays` are. `Tensors` are on the device that trains.
    """

    features: Sequence[Feature]
    """What the network sees."""
    embeddings: Embeddings
    layers: keras.layers.Layer

    @property
    def training_features(self) -> Sequence[Feature]:
        """What is embedded for `losses`."""
        return self.features

    def samples(self, batch: Arrays, offset: float, precision: str) -> Arrays:
        """What the loss needs beside the batch. `offset` is uniform in [0, 1)."""
        return {}

    def losses(self, inputs: Tensors, precision: str) -> Tensor:
        """The weighted loss of each example, [batch], with matrices multiplied in `precision`."""
        raise NotImplementedError

    def outputs(self, inputs: Tensors) -> dict[str, Tensor]:
        """What serving returns."""
        raise NotImplementedError

    def inputs(self, batch: Arrays) -> dict[str, Tensor]:
        located = self.embeddings.locate(self.features, batch)
        arrays = self.embeddings.sums(located), numbers(batch, located)
        return inputs_of(located, *keras.tree.map_structure(ops.convert_to_tensor, arrays))


def numbers(batch: Arrays, located: Mapping[str, Bags]) -> Arrays:
    """All that the layers take but the sums of rows."""
    found = {name: values for name, values in batch.items() if values.dtype.kind != "i"}
    return found | {name: own for bags in located.values() for name, own in bags.counts().items()}


def inputs_of(located: Mapping[str, Bags], sums: Tensors, numbers: Tensors) -> dict[str, Tensor]:
    """From each table's `sums`. Of `located`, only the shapes count."""
    features = [feature for bags in located.values() for feature in bags.shapes]
    parts: dict[str, Tensor] = {}
    for space, bags in located.items():
        parts |= by_feature(sums[space], bags.shapes)
    return embedded(features, parts, numbers)
