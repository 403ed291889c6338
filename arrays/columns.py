"""Small bridges between Arrow and NumPy."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Ids = NDArray[np.int32]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Arrays = dict[str, NDArray[Any]]


def contiguous(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def ints(values: pa.Array | pa.ChunkedArray) -> Ints:
    """Null becomes 0."""
    return np.asarray(values.fill_null(0) if values.null_count else values, dtype=np.int64)


def floats(values: pa.Array | pa.ChunkedArray) -> Floats:
    """Null becomes NaN."""
    return np.asarray(values, dtype=np.float64)


def flags(values: pa.Array | pa.ChunkedArray) -> Flags:
    """Null becomes False."""
    return np.asarray(values.fill_null(False) if values.null_count else values, dtype=np.bool_)


def offsets(lengths: Ints) -> Ints:
    """Where each of several runs starts, and the last ends: [2, 3] gives [0, 2, 5]."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(dtype=np.int64, out=bounds[1:])
    return bounds


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Runs of consecutive numbers, joined: starts [7, 0], lengths [2, 3] give [7, 8, 0, 1, 2]."""
    bounds = offsets(lengths)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)


def positions(groups: Ints) -> Ints:
    """Each row's place in its group, for sorted groups: [4, 4, 9] gives [0, 1, 0]."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def lists(values: pa.Array, lengths: Ints) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets(lengths), contiguous(values))


def exploded(values: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """The items of lists, each with the row of its list. A single value is a list of one."""
    values = contiguous(values)
    if pa.types.is_string(values.type):
        if not values.null_count:
            return np.arange(len(values)), values
        return np.flatnonzero(flags(values.is_valid())), values.drop_null()
    return np.arange(len(values)).repeat(ints(values.value_lengths())), values.flatten()


def take_or_null(values: Any, rows: Ints) -> Any:
    """Rows of an array or table, with nulls for the row -1."""
    return values.take(pa.array(rows, mask=rows < 0))


def stacked(tables: list[pa.Table]) -> pa.Table:
    """One below another. A column that a table lacks is null there."""
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
