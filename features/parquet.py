"""Our own Parquet files, wherever they are kept."""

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
