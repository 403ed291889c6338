"""Tells the formats apart. Many exports have no file ending, so the content counts too."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.logs.readers.delimited import Delimited
from nextwatch.logs.readers.json_lines import JsonLines
from nextwatch.logs.readers.raw import RawBatch, Source, UnreadableError
from nextwatch.logs.readers.text import read_blocks, starts_with
from nextwatch.schemas.tables import Table
from nextwatch.storage.files import open_binary

_HEAD_ROWS = 1_000
_JSON_ENDINGS = {".json", ".jsonl", ".ndjson"}
_REFUSED_ENDINGS = {
    *(".xls", ".xlsx", ".ods", ".avro", ".orc", ".feather", ".arrow", ".pkl"),
    *(".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".snappy"),
}


class Parquet:
    def __init__(self, file: Path) -> None:
        with open_binary(file) as stream:
            self._file, self._metadata = file, pq.read_metadata(stream)
        self.names: list[str] = self._metadata.schema.to_arrow_schema().names

    def batches(self, names: list[str], rows: int) -> Iterator[RawBatch]:
        with open_binary(self._file) as stream:
            parquet = pq.ParquetFile(
                stream,
                metadata=self._metadata,
                # No buffer_size: with one, Arrow fails on some sound files.
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",  # In nanoseconds, Spark's far dates wrap around.
            )
            for batch in parquet.iter_batches(rows, columns=names, use_threads=False):
                yield RawBatch(pa.Table.from_batches([batch]))


def open_source(file: Path, table: Table, wanted: set[str]) -> Source | None:
    """None for an empty file. `wanted` are the folded names of the columns to look for."""
    if not file.stat().st_size:
        return None
    ending = Path(file.name.lower().removesuffix(".gz")).suffix
    if ending == ".parquet" or starts_with(file, b"PAR1\x15"):
        return Parquet(file)
    if ending in _REFUSED_ENDINGS:
        raise UnreadableError(f"expected Parquet, CSV or JSON Lines, not {ending}", "path")
    head = next(read_blocks(file, table.encoding, _HEAD_ROWS), "")
    if not head.strip() and len(head) < _HEAD_ROWS:
        return None
    if "\0" in head[:4]:
        raise UnreadableError(f"it is not {table.encoding} text; it may be utf-16", "encoding")
    if ending in _JSON_ENDINGS or head.lstrip().startswith('{"'):
        return JsonLines(file, table.encoding, wanted)
    return Delimited(file, table, wanted, head)
