"""Any file of tf.train.Example, plain or gzipped, as Arrow tables.

TensorFlow's reader takes seconds to import, cannot say which record is damaged, and does not notice
a gzip stream that was cut between two records.
"""

import gzip
import io
import struct
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import google_crc32c
import pyarrow as pa
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

from nextwatch.errors import InputError
from nextwatch.storage.files import open_binary

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
"""A record's length and that length's checksum, and then the record's own."""
_GZIP_MAGIC = b"\x1f\x8b\x08"
_LARGEST_RECORD = 2 << 30
_RECORDS_AT_ONCE = 4_096
_BYTES_AT_ONCE = 8 << 20

Numbered = list[tuple[int, bytes]]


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


def _checksum(data: bytes) -> int:
    """CRC-32C, masked as the format has it."""
    plain: int = google_crc32c.value(data)
    return (((plain >> 15) | (plain << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _damaged(file: Path, number: int, reason: str) -> InputError:
    return InputError(f"{file}: damaged at record {number:,}: {reason}")
