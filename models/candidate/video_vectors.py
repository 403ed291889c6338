"""The candidate network's video vectors as Parquet: `video` and `vector`, in the index's order."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import contiguous
from nextwatch.models.index import Vectors
from nextwatch.schemas.manifest import VIDEO_VECTORS_FILE
from nextwatch.storage.parquet import read_parquet, write_parquet

_TASTE = b"taste_columns"


def write_video_vectors(folder: Path, videos: pa.Array, vectors: Vectors, taste: range) -> None:
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    metadata = {_TASTE: f"{taste.start}:{taste.stop}"}
    table = pa.table({"video": videos, "vector": column}, metadata=metadata)
    write_parquet(table, folder / VIDEO_VECTORS_FILE, use_dictionary=False, compression="none")


def read_videos(folder: Path) -> pa.Array:
    return _column(folder, "video")


def read_vectors(folder: Path) -> Vectors:
    column = _column(folder, "vector")
    return np.asarray(column.flatten()).reshape(len(column), -1)


def read_taste_columns(folder: Path) -> slice:
    """The part of each vector that is left without its bias and its popularity."""
    metadata = read_parquet(folder / VIDEO_VECTORS_FILE, ["video"]).schema.metadata
    return slice(*map(int, metadata[_TASTE].split(b":")))


def _column(folder: Path, name: str) -> pa.Array:
    return contiguous(read_parquet(folder / VIDEO_VECTORS_FILE, [name])[name])
