"""Sampling and set membership for many users at once."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NONE = -1
"""In place of an index: no video, or no channel."""


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = 1 / (1 + np.exp(-logits))
    return chances


def choose(rng: Generator, logits: Floats) -> Ints:
    """Draws one column of each row, in proportion to `exp(logits)`: [rows, columns] -> [rows]."""
    columns: Ints = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return columns


def earlier_copies(values: Ints) -> Ints:
    """How often each value came before: [7, 3, 7, 7] -> [0, 0, 1, 2]."""
    order = np.argsort(values, kind="stable")
    first_of_run = np.searchsorted(values[order], values[order])
    copies = np.empty_like(values)
    copies[order] = np.arange(len(values)) - first_of_run
    return copies


class Groups:
    """Items that belong to one group each, to be drawn by weight from within a group."""

    def __init__(self, group_of_item: Ints, groups: int) -> None:
        self._items = np.argsort(group_of_item, kind="stable")
        self._bounds = np.searchsorted(group_of_item[self._items], np.arange(groups + 1))
        self.weigh(np.ones(len(group_of_item)))

    def weigh(self, weights: Floats) -> None:
        """Sets the weight of every item. One of weight zero is never drawn."""
        self._cumulative = np.concatenate([[0], np.cumsum(weights[self._items])])

    def draw(self, rng: Generator, groups: Ints) -> Ints:
        """An item from each of `groups`, or NONE where the group is NONE or has no weight."""
        low = self._cumulative[self._bounds[groups]]
        high = self._cumulative[self._bounds[groups + 1]]
        points = low + rng.random(groups.shape) * (high - low)
        places = np.searchsorted(self._cumulative, points, side="right") - 1
        found = (groups != NONE) & (points < high)
        return np.where(found, self._items.take(places, mode="clip"), NONE)


class PairSet:
    """A set of (user, video) pairs as hashed bits, since a users x videos matrix would not fit.

    It never forgets a pair. When full, it wrongly claims one in `BITS_PER_PAIR` of the others.
    """

    BITS_PER_PAIR = 32
    _MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio.
    _HALF = np.uint64(32)

    def __init__(self, capacity: int) -> None:
        self._bytes = np.zeros((capacity + 1) * self.BITS_PER_PAIR // 8, np.uint8)

    def add(self, users: Ints, videos: Ints) -> None:
        np.bitwise_or.at(self._bytes, *self._locate(users, videos))

    def has(self, users: Ints, videos: Ints) -> Flags:
        byte, mask = self._locate(users, videos)
        return (self._bytes[byte] & mask).astype(bool)

    def _locate(self, users: Ints, videos: Ints) -> tuple[Ints, NDArray[np.uint8]]:
        hashed = ((users << 32) + videos).view(np.uint64) * self._MULTIPLIER
        hashed = (hashed ^ (hashed >> self._HALF)) * self._MULTIPLIER
        bit = (hashed >> np.uint64(1)).view(np.int64) % (8 * len(self._bytes))
        return bit >> 3, (1 << (bit & 7)).astype(np.uint8)
