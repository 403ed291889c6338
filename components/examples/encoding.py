"""Columns to serialised tf.train.Example, a whole batch at a time.

A protobuf field is a number, a length and the content. So all that stands before a feature's values
follows from their length, and Arrow can join the pieces. tfx-bsl's encoder, which builds a message
for every record, is slower.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Ints, contiguous, floats, ints, offsets

_BYTES_LIST, _FLOAT_LIST = 1, 2
_NOTHING = pa.scalar(b"", pa.large_binary())


def encode(columns: Mapping[str, pa.Array]) -> pa.Array:
    """Each column holds numbers, texts or lists of texts."""
    pieces = []
    for name, column in columns.items():
        kind, values = _values(contiguous(column))
        pieces += [by_length(partial(_feature_start, name, kind), values), values]
    return _as_field(joined(*pieces))


def joined(*pieces: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, _NOTHING)


def by_length(start: Callable[[int], bytes], contents: pa.Array) -> pa.Array:
    """The `start` of each one's length."""
    lengths = pc.binary_length(contents).dictionary_encode()
    starts = pa.array(map(start, lengths.dictionary.to_pylist()), pa.large_binary())
    return starts.take(lengths.indices)


def of_fixed_size(numbers: np.ndarray) -> pa.Array:
    """The bytes of each number."""
    return _cut(pa.py_buffer(numbers), numbers.itemsize * np.arange(len(numbers) + 1))


def _values(column: pa.Array) -> tuple[int, pa.Array]:
    """The kind of list, and what it holds."""
    if pa.types.is_string(column.type):
        return _BYTES_LIST, _as_field(column.fill_null("").cast(pa.large_binary()))
    if pa.types.is_large_list(column.type):
        _, items = _values(column.flatten())
        _, bounds, text = items.buffers()
        firsts = offsets(ints(column.value_lengths()))
        return _BYTES_LIST, _cut(text, np.frombuffer(bounds, np.int64, len(items) + 1)[firsts])
    return _FLOAT_LIST, _as_field(of_fixed_size(floats(column).astype("<f4")))


def _cut(text: pa.Buffer, bounds: Ints) -> pa.Array:
    return pa.Array.from_buffers(
        pa.large_binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), text]
    )


def _as_field(contents: pa.Array) -> pa.Array:
    return joined(by_length(partial(_field_start, 1), contents), contents)


@cache
def _feature_start(name: str, kind: int, length: int) -> bytes:
    """An entry of the map of features: its name, and a feature that holds a list."""
    start = _field_start(kind, length)
    start = _field_start(2, len(start) + length) + start
    start = _field_start(1, len(name.encode())) + name.encode() + start
    return _field_start(1, len(start) + length) + start


def _field_start(number: int, length: int) -> bytes:
    """The length goes in groups of seven bits, with the eighth set on all but the last."""
    start = [number << 3 | 2]
    while length > 0x7F:
        start.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*start, length])
