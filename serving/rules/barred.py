"""Rows that some moments may not be given."""

import numpy as np

from nextwatch.arrays.columns import Flags, Ints

_SIEVE = 4_096


class Barred:
    """Moment `moments[i]` may not be given `rows[i]`. `shape` is [all moments, all videos]."""

    def __init__(self, moments: Ints, rows: Ints, shape: tuple[int, int]) -> None:
        moments, rows, self._videos = moments[rows >= 0], rows[rows >= 0], shape[1]
        # Flags by a row's last bits spare most rows the search.
        self._sieve = np.zeros(shape[0] * _SIEVE, np.bool_)
        self._sieve[moments * _SIEVE + (rows & _SIEVE - 1)] = True
        self._pairs = np.append(np.sort(moments * self._videos + rows), -1)

    def admits(self, moments: Ints, rows: Ints) -> Flags:
        """For `rows` [moments, n]."""
        admitted: Flags = ~self._sieve.take((moments * _SIEVE)[:, None] + (rows & _SIEVE - 1))
        doubted = np.nonzero(~admitted)
        pairs = moments[doubted[0]] * self._videos + rows[doubted]
        admitted[doubted] = self._pairs[self._pairs[:-1].searchsorted(pairs)] != pairs
        return admitted
