"""Our own Parquet files, wherever they are kept."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.storage.files import local_for_writing, open_binary


def read_parquet(file: Path, columns: list[str] | None = None) -> pa.Table:
    with open_binary(file) as stream:
        return pq.ParquetFile(stream).read(columns)


def write_parquet(table: pa.Table, file: Path, **options: Any) -> None:
    with local_for_writing(file) as local:
        pq.write_table(table, local, **options)


def mapped(files: Iterable[Path]) -> Callable[[Path], pa.Table]:
    """Reads any of these local files, even once it is deleted. That holds no file open."""
    buffers = {}
    for file in files:
        with pa.memory_map(str(file)) as stream:
            buffers[file] = stream.read_buffer()
    return lambda file: pq.ParquetFile(buffers[file]).read()
