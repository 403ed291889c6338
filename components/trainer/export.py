"""A trained model behind TF-Transform's graph, taking raw features."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from nextwatch.components.transform.preprocessing import network_batch
from nextwatch.models.layers.inputs import Tensors, counts_name, embedded
from nextwatch.models.model import Model
from nextwatch.schemas.features import LABEL, REQUEST_ROW, ExampleSpec, Feature, Kind


class ServingModule(tf.Module):
    """`serve` takes a tensor for each feature: [batch] text or floats, or [batch, any] text.

    Lists are padded with empty text. The ranker's per-video features have a row for each video,
    its others a row for each request, and the input `request` links the two.
    """

    def __init__(self, model: Model, spec: ExampleSpec, transform_layer: Any) -> None:
        super().__init__()
        self.transform_layer = transform_layer
        signature = {feature.name: _tensor_spec(feature) for feature in spec.features}
        if any(feature.per_video for feature in spec.features):
            signature[REQUEST_ROW] = tf.TensorSpec([None], tf.int64, REQUEST_ROW)
        with tf.device("CPU"):
            tables = {
                space: tf.Variable(model.embeddings.tables[space].vectors(), name=space)
                for space in dict.fromkeys(own.space for own in model.features if own.space)
            }

        def serve(raw: Tensors) -> Tensors:
            features = {feature.name: _parsed(raw[feature.name]) for feature in spec.features}
            # The graph looks the label up together with the history.
            features |= {LABEL.name: tf.constant([""])} if LABEL in spec.targets else {}
            inputs = _inputs(model, tables, network_batch(self.transform_layer(features)))
            for feature in model.features if REQUEST_ROW in raw else ():
                if not feature.per_video:
                    inputs[feature.name] = tf.gather(inputs[feature.name], raw[REQUEST_ROW])
            return model.outputs(inputs)

        self.serve = tf.function(serve, input_signature=[signature], autograph=False)
        # Only what serving reads is saved: not the optimiser, the sampler or the output table.
        self.weights = list(self.serve.get_concrete_function().variables)

    def save(self, folder: Path) -> None:
        tf.saved_model.save(self, str(folder), signatures=self.serve)


def _inputs(model: Model, tables: Tensors, batch: Tensors) -> dict[str, tf.Tensor]:
    """As `Model.inputs`, in stock ops."""
    sums, numbers = {}, {own.name: batch[own.name] for own in model.features if not own.space}
    for feature in model.features:
        if not feature.space:
            continue
        ids = batch[feature.name] if feature.kind.is_list else batch[feature.name][:, None]
        vectors = tf.gather(tables[feature.space], ids)
        # Without an op after the gather, TensorFlow rewrites it into a copy of the whole table.
        vectors = tf.ensure_shape(vectors, vectors.shape)
        if feature.kind.is_list:
            starts = tf.constant(feature.stretches)
            stretch = tf.searchsorted(starts, tf.range(tf.shape(ids)[1]), "right") - 1
            is_in = tf.one_hot(stretch, len(feature.stretches))
            vectors = tf.matmul(is_in, vectors, transpose_a=True)
            numbers[counts_name(feature)] = tf.matmul(tf.cast(ids > 0, tf.float32), is_in)
        sums[feature.name] = tf.transpose(vectors, [1, 0, 2])
    return embedded(model.features, sums, numbers)


def _tensor_spec(feature: Feature) -> tf.TensorSpec:
    shape = [None, None] if feature.kind.is_list else [None]
    return tf.TensorSpec(
        shape, tf.float32 if feature.kind is Kind.NUMBER else tf.string, feature.name
    )


def _parsed(values: tf.Tensor) -> tf.Tensor | tf.SparseTensor:
    """As the same feature comes out of a parsed example."""
    if values.shape.rank == 1:
        return values
    cells = tf.where(values != "")
    return tf.SparseTensor(cells, tf.gather_nd(values, cells), tf.shape(values, tf.int64))
