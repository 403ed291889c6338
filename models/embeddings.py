"""Embedding tables, read and trained by the rows that a batch touches.

The tables are kept apart from the Keras networks, because Keras would read, and its optimisers
would write, every row at every step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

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
    uses: Mapping[str, tf.Tensor]
    """For each use of the table, the ids that it asked for."""
    places: Mapping[str, tf.Tensor]
    """For each use, where those are among `ids`: flat, and without padding for a bag."""

    def each(self, use: str) -> tf.Tensor:
        return tf.gather(self.vectors, tf.reshape(self.places[use], tf.shape(self.uses[use])))

    def pooled(self, use: str, *, mean: bool) -> tf.Tensor:
        """The sum or mean of each bag's known ids, [bags, width]."""
        pool, bags = tf.sparse.segment_mean if mean else tf.sparse.segment_sum, self.uses[use]
        owners = tf.where(bags > 0)[:, 0]
        # The dense gradient is uninitialised memory when every bag of the batch is empty.
        return pool(
            self.vectors,
            self.places[use],
            owners,
            num_segments=tf.shape(bags)[0],
            sparse_gradient=True,
        )


class Embeddings:
    """A table for each id space. Row 0 is the zero vector and is never trained."""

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
        self._descriptors[space] = tf.Variable(descriptors, trainable=False)

    def read(self, features: Sequence[Feature], batch: Batch) -> dict[str, Rows]:
        """The rows that the batch uses, by table."""
        rows = {}
        for space in dict.fromkeys(feature.space for feature in features if feature.space):
            own = [feature for feature in features if feature.space == space]
            bags = [feature.name for feature in own if feature.kind is Kind.BAG]
            rows[space] = self._rows(space, {f.name: batch[f.name] for f in own}, bags)
            if space in self._descriptors:
                uses = {space: tf.gather(self._descriptors[space], rows[space].ids)}
                rows[descriptor_space(space)] = self._rows(descriptor_space(space), uses, [space])
        return rows

    def all_vectors(self, space: str) -> NDArray[np.float32]:
        """[ids + 1, width]"""
        everything = Feature("everything", Kind.ID, space)
        batch = {everything.name: tf.range(self.tables[space].shape[0])}
        return np.asarray(
            embed([everything], batch, self.read([everything], batch))[everything.name]
        )

    def _rows(self, table: str, uses: Batch, bags: Sequence[str]) -> Rows:
        # Bags are mostly padding, which is left out so that it costs nothing.
        flat = [
            tf.boolean_mask(ids, ids > 0) if use in bags else tf.reshape(ids, [-1])
            for use, ids in uses.items()
        ]
        ids, places = tf.unique(tf.concat(flat, 0))
        parts = tf.split(places, [tf.size(part) for part in flat])
        return Rows(
            ids, tf.gather(self.tables[table], ids), uses, dict(zip(uses, parts, strict=True))
        )

    def _table(self, name: str, ids: int, width: int) -> tf.Variable:
        table = self._random.standard_normal((ids + 1, width), dtype=np.float32)
        table *= INITIAL_SCALE
        table[0] = 0
        return tf.Variable(table, name=name)


def embed(features: Sequence[Feature], batch: Batch, rows: Mapping[str, Rows]) -> Batch:
    """The networks' inputs.

    An id and a bag give [batch, width], and a sequence [batch, length, width] beside its
    `known_name`. Numbers pass through.
    """
    tables = dict(rows)
    for space, own in rows.items():
        if descriptors := rows.get(descriptor_space(space)):
            tables[space] = replace(
                own, vectors=own.vectors + descriptors.pooled(space, mean=False)
            )
    inputs = {}
    for feature in features:
        name = feature.name
        if feature.space is None:
            inputs[name] = batch[name]
            continue
        table = tables[feature.space]
        vectors = table.pooled(name, mean=True) if feature.kind is Kind.BAG else table.each(name)
        inputs[name] = vectors[:, : feature.width] if feature.width else vectors
        if feature.kind is Kind.SEQUENCE:
            inputs[known_name(feature)] = tf.cast(batch[name] > 0, tf.float32)
    return inputs


def known_name(sequence: Feature) -> str:
    """The input that is 1 at a sequence's known ids and 0 elsewhere. [batch, length]"""
    return f"{sequence.name}_known"


def descriptor_space(space: str) -> str:
    return f"{space}_descriptors"
