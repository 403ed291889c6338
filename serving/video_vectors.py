"""The candidate network's video vectors as Parquet: `video` and `vector`, in the index's order."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.features.arrays import contiguous
from nextwatch.models.index import Vectors
from nextwatch.schemas.manifest import VIDEO_VECTORS_FILE


def write_video_vectors(folder: Path, videos: pa.Array, vectors: Vectors) -> None:
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    table = pa.table({"video": videos, "vector": column})
    pq.write_table(table, folder / VIDEO_VECTORS_FILE, use_dictionary=False, compression="none")


def read_videos(folder: Path) -> pa.Array:
    return _column(folder, "video")


def read_vectors(folder: Path) -> Vectors:
    column = _column(folder, "vector")
    return np.asarray(column.flatten()).reshape(len(column), -1)


def _column(folder: Path, name: str) -> pa.Array:
    with pq.ParquetFile(folder / VIDEO_VECTORS_FILE) as file:
        return contiguous(file.read([name])[name])
