"""One embedding table, whose step costs the same however many rows it has."""

from dataclasses import dataclass

import numpy as np

from nextwatch.arrays.aligned import aligned_empty
from nextwatch.arrays.columns import Ids
from nextwatch.models.embeddings import kernels
from nextwatch.models.embeddings.kernels import Vectors

INITIAL_SCALE = 0.02
INITIAL_ACCUMULATOR = 1.0
"""Keeps the first steps of a row short, so that an id seen once or twice stays near zero."""


@dataclass(frozen=True)
class Lookup:
    """Which rows are summed into which bags, as `kernels` describes."""

    rows: Ids
    starts: Ids
    bags: Ids
    sizes: Vectors
    """[bags], how many known ids each has."""
    descriptors: Ids
    """[rows, n]"""


class Table:
    """A vector for each id from 1. Row 0 stays zero: padding and unknown ids add nothing."""

    def __init__(self, ids: int, width: int, random: np.random.Generator) -> None:
        self.width = width
        self.values = random.random(dtype=np.float32, out=aligned_empty((ids + 1, width)))
        self.values -= 0.5
        self.values *= INITIAL_SCALE * 12**0.5
        self.values[0] = 0
        self.accumulators = np.full(ids + 1, INITIAL_ACCUMULATOR, np.float32)
        self._descriptors = np.empty((ids + 1, 0), np.int32)
        self._shared: Table | None = None

    def describe(self, descriptors: Ids, shared: "Table") -> None:
        """Adds to each id's vector the rows of `shared` that its `descriptors` [ids + 1, n] name.

        Ids then learn from their like, and one that was never seen has a vector all the same.
        """
        self._descriptors, self._shared = descriptors.astype(np.int32), shared

    def locate(self, ids: Ids, bags: Ids, count: int) -> Lookup:
        """Entry i puts `ids[i]` into bag `bags[i]`, one of `count`."""
        (rows, places), sizes = kernels.distinct(ids), np.zeros(count, np.float32)
        starts, bags = kernels.by_row(places, bags, len(rows), sizes)
        return Lookup(rows, starts, bags, sizes, self._descriptors.take(rows, axis=0))

    def sums(self, at: Lookup) -> Vectors:
        """[bags, width]"""
        sums = aligned_empty((len(at.sizes), self.width))
        sums.fill(0)
        shared = ((self._shared or self).values, at.descriptors)
        kernels.add_to_bags(self.values, at.rows, at.starts, at.bags, *shared, sums)
        return sums

    def descend(self, at: Lookup, gradients: Vectors, rate: float) -> None:
        """From the `gradients` of `sums`."""
        shared_rows, places = kernels.distinct(at.descriptors.ravel())
        of_shared = np.zeros((len(shared_rows), self.width), np.float32)
        own = (self.values, self.accumulators, at.rows, at.starts, at.bags)
        kernels.descend(*own, gradients, rate, places.reshape(at.descriptors.shape), of_shared)
        if self._shared:
            self._shared.descend(self._shared.singly(shared_rows), of_shared, rate)

    def singly(self, ids: Ids) -> Lookup:
        """A bag for each id."""
        return self.locate(ids, np.arange(len(ids), dtype=np.int32), len(ids))

    def vectors(self) -> Vectors:
        """[ids + 1, width], with the descriptors added. Not to be written to."""
        if not self._shared:
            return self.values
        return self.sums(self.singly(np.arange(len(self.values), dtype=np.int32)))
