"""Embedding tables, read and trained by the rows that a batch touches.

The tables are kept apart from the Keras networks, because Keras would read, and its optimisers
would write, every row at every step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from nextwatch.schemas.features import Feature, Kind

Batch = Mapping[str, tf.Tensor]
"""Transformed features by name. Ids are int32, with 0 for padding and for an unknown id."""

INITIAL_SCALE = 0.02


@dataclass(frozen=True)
class Rows:
    """The distinct rows of one table that a batch uses."""

    ids: tf.Tensor
    """[rows]"""
    vectors: tf.Tensor
    """[rows, width]"""
    places: dict[str, tf.Tensor]
    """For each feature, where its ids are among `ids`."""


class Embeddings(tf.Module):
    """A table for each id space. Row 0 is the zero vector and is never trained."""

    def __init__(self, shapes: Mapping[str, tuple[int, int]], seed: int) -> None:
        super().__init__()
        random = np.random.default_rng(seed)
        self.tables = {}
        for space, (ids, width) in shapes.items():
            table = random.standard_normal((ids + 1, width), dtype=np.float32)
            table *= INITIAL_SCALE
            table[0] = 0
            self.tables[space] = tf.Variable(table, name=space)

    def read(self, features: Sequence[Feature], batch: Batch) -> dict[str, Rows]:
        """The rows that the batch uses, by id space."""
        rows = {}
        for space in dict.fromkeys(feature.space for feature in features if feature.space):
            used = {f.name: _ids(f, batch[f.name]) for f in features if f.space == space}
            ids, places = tf.unique(tf.concat([tf.reshape(u, [-1]) for u in used.values()], 0))
            parts = tf.split(places, [tf.size(part) for part in used.values()])
            shaped = {
                name: tf.reshape(part, tf.shape(used[name]))
                for name, part in zip(used, parts, strict=True)
            }
            rows[space] = Rows(ids, tf.gather(self.tables[space], ids), shaped)
        return rows


def embed(features: Sequence[Feature], batch: Batch, rows: Mapping[str, Rows]) -> Batch:
    """The networks' inputs.

    An id and a bag give [batch, width], and a sequence [batch, length, width] beside its
    `known_name`. Numbers pass through.
    """
    inputs = {}
    for feature in features:
        values = batch[feature.name]
        if feature.space is None:
            inputs[feature.name] = values
            continue
        vectors, places = rows[feature.space].vectors, rows[feature.space].places[feature.name]
        if feature.kind is Kind.BAG:
            examples = tf.where(values > 0)[:, 0]
            inputs[feature.name] = tf.sparse.segment_mean(
                vectors, places, examples, num_segments=tf.shape(values)[0]
            )
        else:
            inputs[feature.name] = tf.gather(vectors, places)
        if feature.width:
            inputs[feature.name] = inputs[feature.name][:, : feature.width]
        if feature.kind is Kind.SEQUENCE:
            inputs[known_name(feature)] = tf.cast(values > 0, tf.float32)
    return inputs


def known_name(sequence: Feature) -> str:
    """The input that is 1 at a sequence's known ids and 0 elsewhere. [batch, length]"""
    return f"{sequence.name}_known"


def _ids(feature: Feature, values: tf.Tensor) -> tf.Tensor:
    """Bags are mostly padding, which is left out here so that it costs nothing."""
    return tf.boolean_mask(values, values > 0) if feature.kind is Kind.BAG else values
