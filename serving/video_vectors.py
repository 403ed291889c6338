"""The candidate network's video vectors as Parquet: `video` and `vector`, in the index's order."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.features.arrays import contiguous
from nextwatch.features.parquet import read_parquet, write_parquet
from nextwatch.models.index import Vectors
from nextwatch.schemas.manifest import VIDEO_VECTORS_FILE


def write_video_vectors(folder: Path, videos: pa.Array, vectors: Vectors) -> None:
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    table = pa.table({"video": videos, "vector": column})
    write_parquet(table, folder / VIDEO_VECTORS_FILE, use_dictionary=False, compression="none")


def read_videos(folder: Path) -> pa.Array:
    return _column(folder, "video")


def read_vectors(folder: Path) -> Vectors:
    column = _column(folder, "vector")
    return np.asarray(column.flatten()).reshape(len(column), -1)


def _column(folder: Path, name: str) -> pa.Array:
    return contiguous(read_parquet(folder / VIDEO_VECTORS_FILE, [name])[name])
