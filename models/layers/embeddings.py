"""Embedding tables, read and trained by the rows that a batch touches.

The tables are kept apart from the Keras networks, because Keras would read, and its optimisers
would write, every row at every step.
"""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from nextwatch.models.layers.bag_sums import bag_sums
from nextwatch.schemas.features import Feature, Kind

Batch = Mapping[str, tf.Tensor]
"""Transformed features by name. Ids are int32, with 0 for padding and for an unknown id."""

INITIAL_SCALE = 0.02


class Lookup(NamedTuple):
    """The distinct rows of one table that a batch uses, and the bags that they are summed into.

    A single id is a bag of one, and a sequence is a bag for each of its stretches.
    """

    ids: tf.Tensor
    """[rows]"""
    places: tf.Tensor
    """[entries], where each id that was asked for is among `ids`. Padding has no entry."""
    bags: tf.Tensor
    """[entries], rising."""
    uses: OrderedDict[str, tf.Tensor]
    """How many bags each feature has, in their order."""


@dataclass(frozen=True)
class Rows:
    lookup: Lookup
    vectors: tf.Tensor
    """[rows, width]"""

    def sums(self) -> dict[str, tf.Tensor]:
        """[bags, width] for each feature."""
        _, places, bags, uses = self.lookup
        sums = bag_sums(self.vectors, places, bags, sum(uses.values()))
        sums = tf.ensure_shape(sums, [None, self.vectors.shape[1]])
        return dict(zip(uses, tf.split(sums, list(uses.values())), strict=True))


class Embeddings:
    """A table for each id space. Row 0 is never read: padding and unknown ids add nothing."""

    def __init__(self, shapes: Mapping[str, tuple[int, int]], seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self.tables = {space: self._table(space, *shape) for space, shape in shapes.items()}
        self._descriptors: dict[str, tf.Variable] = {}

    def describe(self, space: str, descriptors: NDArray[np.int32]) -> None:
        """Adds to each id's vector those of its `descriptors` [ids + 1, n], from a further table.

        Ids then learn from their like, and one that was never seen has a vector all the same.
        """
        name, width = descriptor_space(space), self.tables[space].shape[1]
        self.tables[name] = self._table(name, int(descriptors.max()), width)
        # A GPU cannot gather from a variable of int32.
        self._descriptors[space] = tf.Variable(descriptors.astype(np.int64), trainable=False)

    def locate(self, features: Sequence[Feature], batch: Batch) -> dict[str, Lookup]:
        """By table. It needs no trained weight."""
        lookups = {}
        for space in dict.fromkeys(feature.space for feature in features if feature.space):
            lookups[space] = _lookup([f for f in features if f.space == space], batch)
            if space in self._descriptors:
                shared = tf.gather(self._descriptors[space], lookups[space].ids)
                described = {space: tf.cast(shared, tf.int32)}
                lookups[descriptor_space(space)] = _lookup([Feature(space, Kind.BAG)], described)
        return lookups

    def gather(self, lookups: Mapping[str, Lookup]) -> dict[str, Rows]:
        rows = {}
        for table, lookup in lookups.items():
            vectors = tf.gather(self.tables[table], lookup.ids)
            # Without an op after the gather, TensorFlow rewrites it into a copy of the whole table.
            rows[table] = Rows(lookup, tf.ensure_shape(vectors, vectors.shape))
        return rows

    def read(self, features: Sequence[Feature], batch: Batch) -> dict[str, Rows]:
        """The rows that the batch uses, by table."""
        return self.gather(self.locate(features, batch))

    def all_vectors(self, space: str) -> NDArray[np.float32]:
        """[ids + 1, width]"""
        everything = Feature("everything", Kind.ID, space)
        batch = {everything.name: tf.range(self.tables[space].shape[0])}
        return np.asarray(
            embed([everything], batch, self.read([everything], batch))[everything.name]
        )

    def _table(self, name: str, ids: int, width: int) -> tf.Variable:
        seed = self._random.integers(2**31, size=2)
        values = tf.random.stateless_normal((ids + 1, width), seed, stddev=INITIAL_SCALE)
        return tf.Variable(values, name=name)


def embed(features: Sequence[Feature], batch: Batch, rows: Mapping[str, Rows]) -> Batch:
    """The networks' inputs.

    An id gives its vector and a bag its mean, [batch, width]. A sequence gives the sum of each
    stretch, [batch, stretches, width], beside its `counts_name`. Numbers pass through.
    """
    sums: dict[str, tf.Tensor] = {}
    for space in dict.fromkeys(feature.space for feature in features if feature.space):
        own = rows[space]
        if descriptors := rows.get(descriptor_space(space)):
            own = replace(own, vectors=own.vectors + descriptors.sums()[space])
        sums |= own.sums()
    inputs = {}
    for feature in features:
        name = feature.name
        values = sums.get(name, batch[name])
        values = values[:, : feature.width] if feature.width else values
        if feature.kind is Kind.BAG:
            values /= tf.maximum(_counts(feature, batch[name]), 1)
        if feature.kind is Kind.SEQUENCE:
            values = tf.reshape(values, [-1, len(feature.stretches), values.shape[1]])
            inputs[counts_name(feature)] = _counts(feature, batch[name])
        inputs[name] = values
    return inputs


def counts_name(sequence: Feature) -> str:
    """The input that says how many known ids each stretch of a sequence has. [batch, stretches]"""
    return f"{sequence.name}_counts"


def descriptor_space(space: str) -> str:
    return f"{space}_descriptors"


def _lookup(features: Sequence[Feature], batch: Batch) -> Lookup:
    asked, bags, uses = [], [], OrderedDict[str, tf.Tensor]()
    for feature in features:
        ids, per_example = batch[feature.name], len(feature.stretches)
        firsts = sum(uses.values()) + per_example * tf.range(tf.shape(ids)[0])
        own = firsts[:, None] + _stretch_of(feature, ids) if feature.kind.is_list else firsts
        asked.append(tf.reshape(ids, [-1]))
        bags.append(tf.reshape(own, [-1]))
        uses[feature.name] = per_example * tf.size(firsts)
    everything = tf.concat(asked, 0)
    entries = tf.where(everything > 0)[:, 0]
    ids, places = tf.unique(tf.gather(everything, entries))
    return Lookup(ids, places, tf.gather(tf.concat(bags, 0), entries), uses)


def _stretch_of(feature: Feature, ids: tf.Tensor) -> tf.Tensor:
    """For each column of `ids`."""
    return tf.searchsorted(tf.constant(feature.stretches), tf.range(tf.shape(ids)[1]), "right") - 1


def _counts(feature: Feature, ids: tf.Tensor) -> tf.Tensor:
    membership = tf.one_hot(_stretch_of(feature, ids), len(feature.stretches))
    return tf.matmul(tf.cast(ids > 0, tf.float32), membership)
