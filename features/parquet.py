"""Our own Parquet files, wherever they are kept."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.schemas.storage import drafted, opened


def read_parquet(file: Path, columns: list[str] | None = None) -> pa.Table:
    with opened(file) as stream:
        return pq.ParquetFile(stream).read(columns)


def write_parquet(table: pa.Table, file: Path, **options: Any) -> None:
    with drafted(file) as local:
        pq.write_table(table, local, **options)


def mapped(files: Iterable[Path]) -> Callable[[Path], pa.Table]:
    """Reads any of these local files, even once it is deleted. That holds no file open."""
    buffers = {}
    for file in files:
        with pa.memory_map(str(file)) as stream:
            buffers[file] = stream.read_buffer()
    return lambda file: pq.ParquetFile(buffers[file]).read()
