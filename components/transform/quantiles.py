"""Quantile normalisation of continuous features."""

import tensorflow as tf
import tensorflow_transform as tft

BUCKETS = 100


def quantile_knots(values: tf.Tensor) -> tf.Tensor:
    """The least value, the quantiles and the greatest, for each column of `values` [batch, n].

    Gives [n, BUCKETS + 1]. NaN is ignored, and a column with nothing else gives zeros.
    """
    # TF-Transform fails on a column without any value, so such a column is given one zero.
    is_first = tf.range(tf.shape(values)[0])[:, None] == 0
    filled = tf.where(is_first & tf.reduce_all(tf.math.is_nan(values), axis=0), 0.0, values)
    filled = tf.ensure_shape(filled, values.shape)
    inner = tft.quantiles(filled, BUCKETS, epsilon=0.001, reduce_instance_dims=False)
    least, greatest = _value_range(values)
    inner = tf.clip_by_value(inner, least[:, None], greatest[:, None])
    return tf.concat([least[:, None], inner, greatest[:, None]], axis=1)


def _value_range(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The least and greatest value of each column, or zeros where it is always NaN."""
    # One analyzer for both ends, since each costs a fixed part of a second.
    both = tf.concat([-values, values], axis=1)
    ends = tft.max(tf.where(tf.math.is_nan(both), tf.float32.min, both), reduce_instance_dims=False)
    least, greatest = tf.split(tf.where(ends > tf.float32.min, ends, 0.0), 2)
    return -least, greatest


def quantile_scaled(values: tf.Tensor, knots: tf.Tensor) -> tf.Tensor:
    """Interpolates `values` [batch, n] between their column's `knots` [n, k], into [0, 1).

    A value on repeated knots takes the lowest of them, so a count that is mostly zero maps 0 to 0.
    TF-Transform's own interpolation would map it near the top.
    """
    columns, count = tf.transpose(values), tf.shape(knots)[1]
    above = tf.searchsorted(knots, columns, side="left")
    lower = tf.gather(knots, tf.maximum(above - 1, 0), batch_dims=1)
    upper = tf.gather(knots, tf.minimum(above, count - 1), batch_dims=1)
    # Beyond the last knot, half a step more keeps a larger value apart from it and below 1.
    between = tf.where(above == count, 0.5, tf.math.divide_no_nan(columns - lower, upper - lower))
    steps = tf.where(above == 0, 0.0, tf.cast(above - 1, tf.float32) + between)
    return tf.transpose(steps / tf.cast(count, tf.float32))


def range_scaled(values: tf.Tensor, knots: tf.Tensor) -> tf.Tensor:
    """Maps each column's least value to 0 and its greatest to 1."""
    least, greatest = knots[:, 0], knots[:, -1]
    return tf.clip_by_value(tf.math.divide_no_nan(values - least, greatest - least), 0.0, 1.0)


def with_powers(scaled: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """x, x², √x and 1, or four zeros for a missing value. [batch, n] gives [batch, n, 4]."""
    powers = tf.stack([scaled, tf.square(scaled), tf.sqrt(scaled), tf.ones_like(scaled)], axis=2)
    return tf.where(tf.math.is_nan(values)[:, :, None], 0.0, powers)
