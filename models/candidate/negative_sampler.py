"""Draws the videos that stand for the whole catalogue in one step."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

FREQUENCY_POWER = 0.5
"""Between drawing all videos alike and drawing them as often as they are watched."""
NEVER = -1e4
"""A log weight whose exponential is 0 in float32, without the NaN that infinity brings."""


class NegativeSampler(tf.Module):
    """Args:
    frequencies: [videos], how often ids 1, 2, ... are labels.
    draws: Per step. A catalogue no larger than this is used whole, which is exact.
    """

    def __init__(self, frequencies: ArrayLike, draws: int) -> None:
        super().__init__()
        shares = (np.asarray(frequencies, np.float64) + 1) ** FREQUENCY_POWER
        if len(shares) <= draws:
            shares, draws = np.ones_like(shares), len(shares)
        shares /= shares.sum()
        self._draws = draws
        self._cumulative = tf.Variable(np.cumsum(shares)[:-1], trainable=False)
        self._log_expected = tf.Variable(np.log(draws * shares), dtype=tf.float32, trainable=False)

    def draw(self, offset: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Distinct ids in rising order, and the log of how many videos each stands for.

        The draws are evenly spaced from `offset`, a uniform number in [0, 1). That is unbiased,
        and varies less than independent draws.
        """
        points = (tf.range(self._draws, dtype=tf.float64) + offset) / self._draws
        drawn, _, counts = tf.unique_with_counts(tf.searchsorted(self._cumulative, points, "right"))
        return drawn + 1, tf.math.log(tf.cast(counts, tf.float32)) - tf.gather(
            self._log_expected, drawn
        )


def exclude(log_weights: tf.Tensor, negatives: tf.Tensor, excluded: tf.Tensor) -> tf.Tensor:
    """Takes each example's `excluded` ids [batch, n] out of its negatives. Gives [batch, drawn]."""
    places = tf.reshape(tf.searchsorted(negatives, tf.reshape(excluded, [-1])), tf.shape(excluded))
    places = tf.minimum(places, tf.size(negatives) - 1)
    hits = tf.cast(tf.where(tf.gather(negatives, places) == excluded), tf.int32)
    cells = tf.stack([hits[:, 0], tf.gather_nd(places, hits)], axis=1)
    shape = [tf.shape(excluded)[0], tf.size(negatives)]
    return log_weights + tf.scatter_nd(cells, tf.fill([tf.shape(cells)[0]], NEVER), shape)
