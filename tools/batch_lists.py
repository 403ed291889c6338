"""Runs the job that makes every user's list, and gathers its files into one."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from uuid import uuid4

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
from apache_beam.options.pipeline_options import PipelineOptions

from nextwatch.components.all_lists import write_all_lists
from nextwatch.schemas.manifest import LOGS_FOLDER
from nextwatch.schemas.summary import LogsSummary
from nextwatch.serving.rows import ROW_SCHEMA
from nextwatch.storage.files import open_binary, remove_tree
from nextwatch.tools.table_files import write_tables

_ROWS_AT_ONCE = 1 << 18


def export_lists(bundle: Path, file: Path, k: int, rank: bool, options: Sequence[str]) -> None:
    """Without a runner in `options`, one worker runs here, and its threads fill the cores."""
    pipeline = beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *options]))
    shards = LogsSummary.read(bundle / LOGS_FOLDER).shards
    parts = file.absolute().with_name(f".{file.name}.{uuid4().hex}")
    try:
        files = write_all_lists(pipeline, bundle, shards, parts, k, rank)
        write_tables(_tables(files), ROW_SCHEMA, file)
    finally:
        remove_tree(parts)


def _tables(files: list[Path]) -> Iterator[pa.Table]:
    for file in files:
        with open_binary(file) as stream:
            for batch in pq.ParquetFile(stream).iter_batches(_ROWS_AT_ONCE):
                yield pa.table(batch)
