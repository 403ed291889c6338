"""What videos have in common: their channels, topics and categories."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nextwatch.arrays.columns import Floats, Ints, contiguous, exploded, floats, ints, positions
from nextwatch.arrays.ids import IdIndex
from nextwatch.logs.catalogue import Catalogue
from nextwatch.schemas.time import DAY

MOST_PER_VIDEO = 16
DAYS_NEW = 7
"""How long after its upload a video is offered even though nobody has watched it."""


def categories(catalogue: Catalogue, videos: pa.Array) -> tuple[Ints, pa.Array]:
    """Texts such as "channel=c7", each with the place in `videos` of the video that has it."""
    described = catalogue.describe(videos)
    owners, texts = [np.empty(0, np.int64)], [pa.array([], pa.string())]
    for name, column in zip(described.column_names, described.columns, strict=True):
        is_category = pa.types.is_string(column.type) or pa.types.is_list(column.type)
        if is_category and name not in ("video", "title"):
            rows, values = exploded(column)
            owners.append(rows)
            texts.append(pc.binary_join_element_wise(name, values, "="))
    return np.concatenate(owners), pa.concat_arrays(texts)


def descriptors(catalogue: Catalogue, videos: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The categories that at least two of `videos` share, and which each video has.

    The second is [videos + 1, n]. Its rows and its values count from 1, and 0 is nothing.
    """
    owner, text = categories(catalogue, videos)
    counts = pc.value_counts(text)
    shared = counts.field("values").filter(ints(counts.field("counts")) > 1).sort()

    ids = IdIndex(shared).rows(text) + 1
    by_video = np.flatnonzero(ids)[np.argsort(owner[ids > 0], kind="stable")]
    by_video = by_video[positions(owner[by_video]) < MOST_PER_VIDEO]
    slots = positions(owner[by_video])
    matrix = np.zeros((len(videos) + 1, slots.max(initial=0) + 1), np.int32)
    matrix[owner[by_video] + 1, slots] = ids[by_video]
    return shared, matrix


def days_online(catalogue: Catalogue, videos: pa.Array, end: int | None) -> Floats:
    """From each video's upload to `end`, or NaN."""
    if end is None or "uploaded" not in catalogue.videos.column_names:
        return np.full(len(videos), np.nan)
    return (end - floats(catalogue.describe(videos, "uploaded")["uploaded"])) / DAY


def new_videos(catalogue: Catalogue, end: int | None) -> pa.Array:
    """Those uploaded shortly before `end`, newest first."""
    videos = contiguous(catalogue.videos["video"])
    days = days_online(catalogue, videos, end)
    new = np.flatnonzero((days > 0) & (days <= DAYS_NEW))
    return videos.take(new[np.argsort(days[new], kind="stable")])
