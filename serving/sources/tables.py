"""Scores that are looked up: the same for everyone, or the same within a group."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nextwatch.arrays.columns import Floats, Ints
from nextwatch.serving.sources.source import Ranking, Scores

NEVER = -np.inf


class SameForAll(Scores):
    """Args:
    signals: [videos, signals]
    orders: [videos] each, to nominate by, highest first. A video at `NEVER` is left out.
    """

    def __init__(self, signals: Floats, orders: Sequence[Floats]) -> None:
        self._signals = signals.astype(np.float32)
        self._orders = [(own, highest(own, len(own))) for own in orders]

    def rankings(self) -> list[Ranking]:
        return [partial(self._best, *own) for own in self._orders]

    def signals(self, rows: Ints) -> Floats:
        return self._signals.take(rows, axis=0)

    @staticmethod
    def _best(order: Floats, rows: Ints, moments: Ints, depth: int, among: Ints | None) -> Ints:
        rows = rows[:depth] if among is None else highest(order, depth, among)
        return np.broadcast_to(rows, (len(moments), len(rows)))


class ByGroup:
    """Values for distinct pairs of a group and a video. The first value orders a group's videos.

    Args:
        groups, rows: [pairs]
        values: [pairs, n]
    """

    def __init__(self, groups: Ints, rows: Ints, values: Floats) -> None:
        by_key = np.argsort(keys := _keys(groups, rows))
        # Each ends in a stop, which is where an absent pair is sent.
        self._keys = np.append(keys[by_key], np.iinfo(np.int64).max)
        self._values = np.pad(values[by_key], ((0, 1), (0, 0))).astype(np.float32)
        self._best = np.append(rows[np.lexsort((rows, -values[:, 0], groups))], -1)

    def values(self, groups: Ints, rows: Ints) -> Floats:
        """[moments, n, values] for `groups` [moments] and `rows` [moments, n]. Zero if absent."""
        places = self._keys.searchsorted(keys := _keys(groups[:, None], rows))
        return self._values.take(np.where(self._keys[places] == keys, places, -1), axis=0)

    def best(self, groups: Ints, depth: int) -> Ints:
        starts, stops = (self._keys.searchsorted(own << 32) for own in (groups, groups + 1))
        places = starts[:, None] + np.arange(min(depth, (stops - starts).max()))
        return self._best[np.where(places < stops[:, None], places, -1)]


def _keys(groups: Ints, rows: Ints) -> Ints:
    return (groups << 32) + rows + 1


def highest(scores: Floats, depth: int, among: Ints | None = None) -> Ints:
    """The rows of at most so many `scores` [videos], without those at `NEVER`. Ties go by row."""
    rows = np.flatnonzero(scores > NEVER) if among is None else among[scores[among] > NEVER]
    if depth < len(rows):
        rows = rows[(own := scores[rows]) >= np.partition(own, -depth)[-depth]]
    return rows[np.argsort(-scores[rows], kind="stable")[:depth]]
