"""An optimiser whose step costs the same for a table of any size."""

from collections.abc import Mapping

import tensorflow as tf

from nextwatch.models.embeddings import Rows

INITIAL_ACCUMULATOR = 1.0
"""Keeps the first steps of a row short, so that an id seen once or twice stays near zero."""
DECAY = 0.995
"""Of an accumulator, each time its row is touched. Without it, popular rows would stop learning."""


class SparseAdagrad(tf.Module):
    """Adagrad with one accumulator for each row, which touches only the rows it is given."""

    def __init__(self, tables: Mapping[str, tf.Variable]) -> None:
        super().__init__()
        self._tables = dict(tables)
        self.accumulators = {
            space: tf.Variable(tf.fill([table.shape[0]], INITIAL_ACCUMULATOR), name=space)
            for space, table in tables.items()
        }

    def apply(self, space: str, rows: Rows, gradients: tf.Tensor, rate: tf.Tensor) -> None:
        """`gradients` are those of the rows' vectors, summed over the batch."""
        accumulator, ids = self.accumulators[space], rows.lookup.ids
        squares = DECAY * tf.gather(accumulator, ids) + tf.reduce_mean(tf.square(gradients), axis=1)
        accumulator.scatter_update(tf.IndexedSlices(squares, ids))
        steps = gradients * (rate * tf.math.rsqrt(squares))[:, None]
        # Writing whole rows is several times faster than TensorFlow's scattered subtraction.
        self._tables[space].scatter_update(tf.IndexedSlices(rows.vectors - steps, ids))
