"""A network's tables, and the bags that its features are summed into.

A single id is a bag of one, and a sequence is a bag for each of its stretches. A table's bags come
by feature, then by stretch, and then by example.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nextwatch.arrays.columns import Arrays, Ids
from nextwatch.models.embeddings.kernels import Vectors
from nextwatch.models.embeddings.table import Lookup, Table
from nextwatch.models.layers.inputs import counts_name
from nextwatch.schemas.features import Feature


@dataclass(frozen=True)
class Bags:
    """Those of one batch in one table."""

    lookup: Lookup
    shapes: dict[Feature, tuple[int, int]]
    """Each feature's stretches and examples."""

    def counts(self) -> Arrays:
        """How many known ids each list has in each stretch."""
        counts, first = {}, 0
        for feature, shape in self.shapes.items():
            first, own = first + shape[0] * shape[1], self.lookup.sizes[first:]
            if feature.kind.is_list:
                counts[counts_name(feature)] = own[: shape[0] * shape[1]].reshape(shape).T
        return counts


class Embeddings:
    """Args:
    shapes: The number of ids in each space, and their width.
    """

    def __init__(self, shapes: Mapping[str, tuple[int, int]], seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self.tables = {space: Table(*shape, self._random) for space, shape in shapes.items()}

    def describe(self, space: str, descriptors: Ids) -> None:
        """As `Table.describe`, with a new table."""
        shared = Table(int(descriptors.max()), self.tables[space].width, self._random)
        self.tables[space].describe(descriptors, shared)
        self.tables[descriptor_space(space)] = shared

    def locate(self, features: Sequence[Feature], batch: Arrays) -> dict[str, Bags]:
        """By table. It needs no trained weight."""
        spaces = dict.fromkeys(feature.space for feature in features if feature.space)
        return {
            space: self._bags(space, [own for own in features if own.space == space], batch)
            for space in spaces
        }

    def sums(self, located: Mapping[str, Bags]) -> dict[str, Vectors]:
        return {space: self.tables[space].sums(bags.lookup) for space, bags in located.items()}

    def descend(self, located: Mapping[str, Bags], gradients: Arrays, rate: float) -> None:
        for space, bags in located.items():
            self.tables[space].descend(bags.lookup, gradients[space], rate)

    def _bags(self, space: str, features: Sequence[Feature], batch: Arrays) -> Bags:
        ids, bags, shapes, first = [], [], {}, 0
        for feature in features:
            own, stretches = batch[feature.name], len(feature.stretches)
            columns = np.arange(own.size // len(own))
            stretch = np.searchsorted(feature.stretches, columns, "right").astype(np.int32) - 1
            firsts = np.arange(first, first + len(own), dtype=np.int32)
            ids.append(own.ravel())
            bags.append((firsts[:, None] + stretch * len(own)).ravel())
            shapes[feature] = (stretches, len(own))
            first += stretches * len(own)
        joined = np.concatenate(ids, dtype=np.int32), np.concatenate(bags)
        return Bags(self.tables[space].locate(*joined, first), shapes)


def descriptor_space(space: str) -> str:
    return f"{space}_descriptors"
