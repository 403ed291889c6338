"""Ingest's one shuffle. Rows are spilled to disk by shard, and Beam shuffles only the names."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import offsets
from nextwatch.arrays.ids import shard_of
from nextwatch.storage.files import local_for_writing, open_binary, to_path

_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def spill(rows: pa.Table, shards: int, file: Path) -> None:
    """Writes an Arrow file whose batch number n holds the rows of shard n."""
    shard = shard_of(rows["user"], shards) if shards > 1 else np.zeros(len(rows), np.int64)
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(shard.astype(np.min_scalar_type(shards)), kind="stable")
    (grouped,) = rows.take(order).combine_chunks().to_batches()
    bounds = offsets(np.bincount(shard, minlength=shards))
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with (
        local_for_writing(file) as local,
        pa.ipc.new_file(str(local), rows.schema, options=options) as writer,
    ):
        for start, stop in pairwise(bounds):
            writer.write_batch(grouped.slice(start, stop - start))


def unspill(files: Iterable[str], shard: int) -> Iterator[pa.RecordBatch]:
    for file in files:
        with open_binary(to_path(file), read_ahead=False) as stream:
            yield pa.ipc.open_file(stream, options=_ONE_THREAD).get_batch(shard)
