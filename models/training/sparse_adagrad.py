"""An optimiser whose step costs the same for a table of any size."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

INITIAL_ACCUMULATOR = 1.0
"""Keeps the first steps of a row short, so that an id seen once or twice stays near zero."""
DECAY = 0.995
"""Of an accumulator, each time its row is touched. Without it, popular rows would stop learning."""


class RowGradients(NamedTuple):
    """Distinct rows of one table, with their gradients summed over a batch."""

    ids: tf.Tensor
    vectors: tf.Tensor
    gradients: tf.Tensor


def joined(parts: Sequence[RowGradients]) -> RowGradients:
    """Those of a whole batch, from those of its parts."""
    if len(parts) == 1:
        return parts[0]
    ids, vectors, gradients = (tf.concat(own, 0) for own in zip(*parts, strict=True))
    distinct, places = tf.unique(ids)
    return RowGradients(
        distinct,
        tf.math.unsorted_segment_max(vectors, places, tf.size(distinct)),  # They are all equal.
        tf.math.unsorted_segment_sum(gradients, places, tf.size(distinct)),
    )


class SparseAdagrad(tf.Module):
    """Adagrad with one accumulator for each row, which touches only the rows it is given."""

    def __init__(self, tables: Mapping[str, tf.Variable]) -> None:
        super().__init__()
        self._tables = dict(tables)
        self.accumulators = {
            space: tf.Variable(tf.fill([table.shape[0]], INITIAL_ACCUMULATOR), name=space)
            for space, table in tables.items()
        }

    def apply(self, space: str, rows: RowGradients, rate: tf.Tensor) -> None:
        accumulator, (ids, vectors, gradients) = self.accumulators[space], rows
        squares = DECAY * tf.gather(accumulator, ids) + tf.reduce_mean(tf.square(gradients), axis=1)
        accumulator.scatter_update(tf.IndexedSlices(squares, ids))
        steps = gradients * (rate * tf.math.rsqrt(squares))[:, None]
        # Writing whole rows is several times faster than TensorFlow's scattered subtraction.
        self._tables[space].scatter_update(tf.IndexedSlices(vectors - steps, ids))
