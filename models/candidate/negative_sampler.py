"""Draws the videos that stand for the whole catalogue in one step."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nextwatch.arrays.aligned import aligned_empty
from nextwatch.arrays.columns import Ids
from nextwatch.models.compiled import kernel
from nextwatch.models.embeddings.kernels import Vectors

FREQUENCY_POWER = 0.5
"""Between drawing all videos alike and drawing them as often as they are watched."""
NEVER = -1e4
"""A log weight whose exponential is 0 in float32, without the NaN that infinity brings."""


class NegativeSampler:
    """Args:
    frequencies: [videos], how often ids 1, 2, ... are labels.
    draws: Per step. A catalogue no larger than this is used whole, which is exact.
    days_online: [videos + 1], how long each has existed at the end of the training window.
    """

    def __init__(
        self, frequencies: ArrayLike, draws: int, days_online: Vectors | None = None
    ) -> None:
        shares = (np.asarray(frequencies, np.float64) + 1) ** FREQUENCY_POWER
        self._is_whole = len(shares) <= draws
        if self._is_whole:
            shares, draws = np.ones_like(shares), len(shares)
        shares /= shares.sum()
        self._draws, self._cumulative = draws, np.cumsum(shares)[:-1]
        self._log_weights = np.append(0, -np.log(draws * shares)).astype(np.float32)
        always = np.full(len(shares) + 1, np.inf, np.float32)
        self._days_online = always if days_online is None else days_online
        self._columns = np.zeros(len(shares) + 1, np.int32)

    def draw(self, offset: float) -> Ids:
        """Id 0, which keeps a place for the label, and then the negatives in rising order.

        The draws are evenly spaced from `offset`, a uniform number in [0, 1). That is unbiased,
        and varies less than independent draws. A popular video can be drawn several times.
        """
        points = (np.arange(self._draws) + (0.5 if self._is_whole else offset)) / self._draws
        return np.append(0, np.searchsorted(self._cumulative, points, "right") + 1).astype(np.int32)

    def log_weights(self, drawn: Ids, excluded: Ids, ages: Vectors, precision: str) -> NDArray[Any]:
        """[batch, drawn], the log of how many videos each negative stands for.

        That corrects for its sampling probability. It is `NEVER` for an example's `excluded` ids
        [batch, n], and for videos that did not exist yet, which nobody turned down.
        """
        values = np.append(self._log_weights[drawn], NEVER).astype(precision)
        weights = aligned_empty((len(ages), len(drawn)), precision)
        days, bits = self._days_online[drawn], f"u{values.itemsize}"  # Numba has no bfloat16.
        _fill(weights.view(bits), values.view(bits), drawn, days, excluded, ages, self._columns)
        return weights


@kernel
def _fill(
    weights: NDArray[Any],
    values: NDArray[Any],
    drawn: Ids,
    days_online: Vectors,
    excluded: Ids,
    ages: Vectors,
    columns: Ids,
) -> None:
    """`columns` is scratch space: zero for every id, before and after."""
    never = values[-1]
    for column, video in enumerate(drawn):
        columns[video] = column
    for example, age in enumerate(ages):
        for column in range(len(drawn)):
            value = values[column]
            weights[example, column] = never if age > days_online[column] else value
        for video in excluded[example]:
            column = columns[video]
            while column and drawn[column] == video:
                weights[example, column] = never
                column -= 1
    for video in drawn:
        columns[video] = 0
