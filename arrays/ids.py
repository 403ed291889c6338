"""Hashing and look-up of ids, the same on every machine and in every run."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Floats, Hashes, Ints, contiguous, floats, offsets

_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)


def scramble(values: Hashes | Ints) -> Hashes:
    """SplitMix64's output function: one to one, and every bit in moves every bit out."""
    mixed = values.astype(np.uint64)
    mixed += 0x9E3779B97F4A7C15
    mixed ^= mixed >> 30
    mixed *= 0xBF58476D1CE4E5B9
    mixed ^= mixed >> 27
    mixed *= 0x94D049BB133111EB
    mixed ^= mixed >> 31
    return mixed


_OF_LENGTH = scramble(np.arange(256))


def id_hash(ids: pa.Array | pa.ChunkedArray) -> Hashes:
    """64 bits for each id. Bundles find their users by it, so it may never change.

    Arrow has no hash function. This one takes eight bytes of every id at a time, straight from
    Arrow's buffer.
    """
    ids = contiguous(ids.fill_null("") if ids.null_count else ids)
    if not len(ids):
        return np.empty(0, np.uint64)
    _, offset_buffer, text_buffer = ids.buffers()
    bounds = np.frombuffer(offset_buffer, np.int32, len(ids) + 1, 4 * ids.offset)
    starts, lengths = bounds[:-1] - bounds[0], bounds[1:] - bounds[:-1]
    text = b"".join([memoryview(text_buffer or b"")[bounds[0] : bounds[-1]], bytes(8)])
    word_at, longest = np.ndarray(len(text) - 7, "<u8", text, strides=(1,)), lengths.max()

    hashes = _OF_LENGTH[lengths] if longest < len(_OF_LENGTH) else scramble(lengths)
    unfinished = np.arange(len(ids))
    for done in range(0, longest, 8):
        unfinished = unfinished[lengths[unfinished] > done]
        left = np.minimum(lengths[unfinished] - done, 8)
        word = word_at[starts[unfinished] + done] & _FIRST_BYTES[left]
        hashes[unfinished] = scramble(hashes[unfinished] ^ word)
    return hashes


def pair_hash(users: Ints, ids: pa.Array | pa.ChunkedArray) -> Hashes:
    """One key for each pair of a user and a video, channel or topic."""
    return scramble(users) ^ id_hash(ids)


def row_hashes(table: pa.Table) -> Hashes:
    """Their sum is the same for the same rows, in any order and any number of parts."""
    hashes = np.zeros(len(table), np.uint64)
    for column in table.columns:
        column = pc.binary_join(column, "\0") if pa.types.is_list(column.type) else column
        if pa.types.is_large_binary(column.type):
            column = pa.array([zlib.crc32(own or b"") for own in column.to_pylist()], pa.int64())
        is_text = pa.types.is_string(column.type)
        hashes = scramble(hashes ^ (id_hash(column) if is_text else floats(column).view(np.uint64)))
    return hashes


def id_lots(ids: pa.Array | pa.ChunkedArray, draw: int = 0) -> Floats:
    """In [0, 1], and unrelated to the id's shard and to its lot in any other `draw`."""
    return np.asarray(scramble(id_hash(ids) + np.uint64(draw)) / 2.0**64)


def shard_of(users: pa.Array | pa.ChunkedArray, shards: int) -> Ints:
    return (id_hash(users) % np.uint64(shards)).astype(np.int64)


class IdIndex:
    """Finds ids among distinct ones. Arrow's `index_in` would rebuild its table at every call."""

    def __init__(self, ids: pa.Array | pa.ChunkedArray) -> None:
        hashes = id_hash(ids)
        order = np.argsort(hashes)
        # Both end in a stop, which no hash lies beyond.
        self._rows = np.append(order, -1)
        self._hashes = np.append(hashes[order], ~np.uint64(0))
        # Hashes are spread evenly, so their first bits tell nearly where to look.
        bits = len(ids).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        self._starts = offsets(np.bincount(self._bucket(hashes), minlength=1 << bits))

    def rows(self, ids: pa.Array | pa.ChunkedArray) -> Ints:
        """The row of each id, or -1."""
        hashes = id_hash(ids)
        places, early = self._starts[self._bucket(hashes)], np.arange(len(hashes))
        while len(early := early[self._hashes[places[early]] < hashes[early]]):
            places[early] += 1
        return np.where(self._hashes[places] == hashes, self._rows[places], -1)

    def _bucket(self, hashes: Hashes) -> Ints:
        return (hashes >> self._shift).view(np.int64)
