"""Writes gzipped TFRecords, and reads any file of tf.train.Example as Arrow tables.

TensorFlow's reader takes seconds to import, cannot say which record is damaged, and does not notice
a gzip stream that was cut between two records. Its writer takes one record at a time, and
compresses several times slower.
"""

import gzip
import io
import struct
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import pyarrow as pa
from isal import igzip
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

from nextwatch.components.examples.encoding import by_length, joined, of_fixed_size
from nextwatch.errors import InputError
from nextwatch.storage.files import open_binary

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
"""A record's length and that length's checksum, and then the record's own."""
_GZIP_MAGIC = b"\x1f\x8b\x08"
_LARGEST_RECORD = 2 << 30
_RECORDS_AT_ONCE = 4_096
_BYTES_AT_ONCE = 8 << 20

Numbered = list[tuple[int, bytes]]


class RecordWriter(igzip.IGzipFile):
    def __init__(self, file: Path) -> None:
        super().__init__(file, "wb", mtime=0)  # The same records give the same bytes.
        self.count = 0

    def write_all(self, records: pa.Array) -> None:
        sums = np.fromiter(map(google_crc32c.value, records.to_numpy(False)), "<u4", len(records))
        framed = joined(by_length(_header, records), records, of_fixed_size(_masked(sums)))
        self.write(framed.buffers()[2][: framed.total_values_length])
        self.count += len(records)


def decoded(file: Path, holding: bytes = b"") -> Iterator[pa.Table]:
    """Every column is a list column. Only records with the bytes `holding` are decoded.

    What comes before a damaged record is given first.
    """
    batch, size, most = Numbered(), 0, 16
    try:
        for number, record in _records(file):
            if holding in record:
                batch.append((number, record))
                size += len(record)
                # The first batches are small, so that the first rows show at once.
                if len(batch) == most or size > _BYTES_AT_ONCE:
                    full, batch, size, most = batch, [], 0, min(4 * most, _RECORDS_AT_ONCE)
                    yield from _tables(file, full)
    except InputError:
        yield from _tables(file, batch)
        raise
    yield from _tables(file, batch)


def _tables(file: Path, batch: Numbered) -> Iterator[pa.Table]:
    if not batch:
        return
    try:
        table = pa.table(ExamplesToRecordBatchDecoder().DecodeBatch([raw for _, raw in batch]))
    except (RuntimeError, ValueError):
        if len(batch) == 1:
            raise _damaged(file, batch[0][0], "it is not a tf.train.Example") from None
        # Either one is bad, or a feature changes its type from one record to another.
        yield from _tables(file, batch[: len(batch) // 2])
        yield from _tables(file, batch[len(batch) // 2 :])
    else:
        yield table


def _records(file: Path) -> Iterator[tuple[int, bytes]]:
    number = 1
    try:
        with open_binary(file) as raw:
            start = raw.read(_HEADER.size)
            if not start and file.suffix == ".gz":
                raise EOFError
            raw.seek(0)
            # A plain record of one particular length starts as gzip does.
            is_gzip = start.startswith(_GZIP_MAGIC) and _length(start) is None
            stream = gzip.GzipFile(fileobj=raw) if is_gzip else io.BufferedReader(raw)
            for number in count(1):
                if (record := _next_record(stream)) is None:
                    return
                yield number, record
    except EOFError:
        raise _damaged(file, number, "the file is cut short") from None
    except (ValueError, zlib.error, gzip.BadGzipFile) as error:
        raise _damaged(file, number, str(error)) from None
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error}") from None


def _next_record(stream: io.BufferedIOBase) -> bytes | None:
    if not (header := stream.read(_HEADER.size)):
        return None
    if len(header) < _HEADER.size:
        raise EOFError
    if (length := _length(header)) is None:
        raise ValueError("no TFRecord starts there")
    record, footer = stream.read(length), stream.read(_FOOTER.size)
    if len(footer) < _FOOTER.size:
        raise EOFError
    if _FOOTER.unpack(footer)[0] != _checksum(record):
        raise ValueError("its checksum is wrong")
    return record


def _length(header: bytes) -> int | None:
    length, checksum = _HEADER.unpack(header.ljust(_HEADER.size))
    return length if checksum == _checksum(header[:8]) and length < _LARGEST_RECORD else None


def _header(length: int) -> bytes:
    return _HEADER.pack(length, _checksum(length.to_bytes(8, "little")))


def _checksum(data: bytes) -> int:
    return int(_masked(google_crc32c.value(data)))


def _masked(plain: Any) -> Any:
    """A CRC-32C, or an array of them, as the format stores it."""
    return (((plain >> 15) | (plain << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _damaged(file: Path, number: int, reason: str) -> InputError:
    return InputError(f"{file}: damaged at record {number:,}: {reason}")
