"""The loops that find, read and update the rows of a batch. Each visits a table's row once.

An entry puts one id into one bag. `places` say where ids are among the distinct `rows`, with -1
for id 0, which is padding. The bags of `rows[i]` are `bags[starts[i] : starts[i + 1]]`.
"""

import numpy as np
from numpy.typing import NDArray

from nextwatch.arrays.columns import Ids
from nextwatch.models.compiled import kernel, prefetch

Vectors = NDArray[np.float32]

DECAY = 0.995
"""Of an accumulator, each time its row is touched. Without it, popular rows would stop learning."""
_AHEAD = 8
"""Rows are far apart in memory, so each is asked for this many turns before its own."""
_FLOATS_IN_A_LINE = 16


@kernel
def distinct(ids: Ids) -> tuple[Ids, Ids]:
    """The `rows` that `ids` name, as they first appear, and the `places` of `ids`."""
    bits = int(np.log2(len(ids) + 1)) + 2
    hashed = np.full(1 << bits, -1, np.int32)
    rows, places, count = np.empty_like(ids), np.full_like(ids, -1), 0
    for entry, row in enumerate(ids):
        if row:
            slot = (row * 2654435761 & 0xFFFFFFFF) >> (32 - bits)
            while hashed[slot] >= 0 and rows[hashed[slot]] != row:
                slot = (slot + 1) & (len(hashed) - 1)
            if hashed[slot] < 0:
                hashed[slot], rows[count] = count, row
                count += 1
            places[entry] = hashed[slot]
    return rows[:count], places


@kernel
def by_row(places: Ids, bags: Ids, rows: int, sizes: Vectors) -> tuple[Ids, Ids]:
    """The `starts` and `bags` of entries. Adds to `sizes` how many each bag has."""
    starts = np.zeros(rows + 2, np.int32)
    for entry, place in enumerate(places):
        if place >= 0:
            starts[place + 2] += 1
            sizes[bags[entry]] += 1
    for place in range(rows):
        starts[place + 2] += starts[place + 1]
    ordered = np.empty(starts[-1], np.int32)
    for entry, place in enumerate(places):
        if place >= 0:
            ordered[starts[place + 1]] = bags[entry]
            starts[place + 1] += 1
    return starts[:-1], ordered


@kernel
def add_to_bags(
    table: Vectors,
    rows: Ids,
    starts: Ids,
    bags: Ids,
    shared: Vectors,
    descriptors: Ids,
    sums: Vectors,
) -> None:
    """Adds each row to its bags in `sums`, with those of its `descriptors` in `shared`."""
    width = table.shape[1]
    vector = np.empty(width, np.float32)
    for place, row in enumerate(rows):
        coming = min(place + _AHEAD, len(rows) - 1)
        for column in range(0, width, _FLOATS_IN_A_LINE):
            prefetch(table, rows[coming], column)
            prefetch(sums, bags[starts[coming]], column)
            for other in range(descriptors.shape[1]):
                prefetch(shared, descriptors[coming, other], column)
        for column in range(width):
            vector[column] = table[row, column]
        for other in descriptors[place]:
            if other:
                for column in range(width):
                    vector[column] += shared[other, column]
        for entry in range(starts[place], starts[place + 1]):
            bag = bags[entry]
            for column in range(width):
                sums[bag, column] += vector[column]


@kernel
def descend(
    table: Vectors,
    accumulators: Vectors,
    rows: Ids,
    starts: Ids,
    bags: Ids,
    of_bags: Vectors,
    rate: float,
    shared_places: Ids,
    of_shared: Vectors,
) -> None:
    """A step of Adagrad, with one accumulator for each row, from the gradients `of_bags`.

    Each row's gradient is also added to `of_shared`, at its `shared_places`.
    """
    width, squares = table.shape[1], accumulators.reshape(-1, 1)
    gradient = np.empty(width, np.float32)
    for place, row in enumerate(rows):
        coming = min(place + _AHEAD, len(rows) - 1)
        prefetch(squares, rows[coming], 0)
        for column in range(0, width, _FLOATS_IN_A_LINE):
            prefetch(table, rows[coming], column)
            prefetch(of_bags, bags[starts[coming]], column)
            for other in range(shared_places.shape[1]):
                prefetch(of_shared, shared_places[coming, other], column)
        bag = bags[starts[place]]
        for column in range(width):
            gradient[column] = of_bags[bag, column]
        for entry in range(starts[place] + 1, starts[place + 1]):
            bag = bags[entry]
            for column in range(width):
                gradient[column] += of_bags[bag, column]
        square = np.float32(0)
        for column in range(width):
            square += gradient[column] * gradient[column]
        squares[row, 0] = np.float32(DECAY) * squares[row, 0] + square / np.float32(width)
        step = np.float32(rate) / np.sqrt(squares[row, 0])
        for column in range(width):
            table[row, column] -= step * gradient[column]
        for other in shared_places[place]:
            if other >= 0:
                for column in range(width):
                    of_shared[other, column] += gradient[column]
