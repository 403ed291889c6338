"""Tells the softmax how popular each video was at the time of each example.

Example age lets a network learn the rise and fall of every video, but only from many watches of
each. Here the curve is counted instead, and the network learns how far to trust it.
"""

import numpy as np
from keras import ops
from numpy.typing import NDArray

from nextwatch.models.layers.inputs import Tensor

PERIODS = 24
"""The window is cut into this many stretches with equal numbers of examples."""
HALF_LIVES = (0.5, 4.0)
"""In periods. There is one measure of popularity for each."""
SMOOTHING = 0.3
"""Watches added to every video, so that one without any has a finite logarithm."""


class PopularityPrior:
    """Extends user and video vectors, so that their dot product includes the prior.

    Args:
        labels: [examples], ids from 1 to `videos`.
        ages: [examples], in days.
    """

    width = len(HALF_LIVES)

    def __init__(self, labels: NDArray[np.int32], ages: NDArray[np.float32], videos: int) -> None:
        self._ends = np.quantile(ages, np.arange(1, PERIODS) / PERIODS).astype(np.float32)
        periods = np.searchsorted(self._ends, ages).astype(np.int8)  # 0 is the newest
        decay = 0.5 ** (1 / np.array(HALF_LIVES, np.float32))
        counts = np.zeros((videos + 1, self.width), np.float32)
        curves = np.empty((videos + 1, PERIODS, self.width), np.float16)
        for period in reversed(range(PERIODS)):
            # A period sees only older ones, so no example counts its own label.
            curves[:, period] = _log_popularity(counts)
            watches = np.bincount(labels[periods == period], minlength=videos + 1)
            counts *= decay
            counts += watches[:, None]
        curves[0] = 0
        self._curves = curves.reshape(videos + 1, -1)
        self.now = _log_popularity(counts)
        """[videos + 1, width], at the end of the window."""

    @staticmethod
    def trust(outputs: Tensor) -> Tensor:
        """Scales the network's outputs, so that training starts near plain popularity."""
        return 0.8 / len(HALF_LIVES) + 0.1 * outputs

    def periods(self, ages: NDArray[np.float32]) -> NDArray[np.float32]:
        """[batch, periods], one-hot."""
        return np.eye(PERIODS, dtype=np.float32)[np.searchsorted(self._ends, ages)]

    def at_own_time(self, trust: Tensor, periods: Tensor) -> Tensor:
        """Puts `trust` [batch, width] in the columns of `curves` for each example's period."""
        return ops.reshape(periods[:, :, None] * trust[:, None, :], (-1, PERIODS * self.width))

    def curves(self, ids: NDArray[np.int32]) -> NDArray[np.float32]:
        """[ids, periods * width]"""
        return self._curves.take(ids, axis=0).astype(np.float32)


def _log_popularity(counts: NDArray[np.float32]) -> NDArray[np.float32]:
    logs = np.log(counts + SMOOTHING)
    return np.asarray(logs - logs.mean(axis=0), np.float32)
