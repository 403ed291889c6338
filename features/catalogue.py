"""What is known about videos."""

from pathlib import Path

import pyarrow as pa

from nextwatch.features.arrays import Flags, take_or_null
from nextwatch.features.ids import IdIndex
from nextwatch.features.parquet import read_parquet

CATALOGUE_FILE = "videos.parquet"


class Catalogue:
    """One row for each video. It may be empty, and any video may be missing from it."""

    def __init__(self, videos: pa.Table) -> None:
        self.videos = videos.combine_chunks()
        self._index = IdIndex(videos["video"])

    @classmethod
    def read(cls, logs: Path) -> "Catalogue":
        return cls(read_parquet(logs / CATALOGUE_FILE))

    def lists(self, videos: pa.Array | pa.ChunkedArray) -> Flags:
        return self._index.rows(videos) >= 0

    def describe(self, videos: pa.Array | pa.ChunkedArray, *columns: str) -> pa.Table:
        """A row for each video, with nulls for the unknown ones. All columns unless named."""
        table = self.videos.select(columns) if columns else self.videos
        return take_or_null(table, self._index.rows(videos))

    def titles(self, videos: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if "title" in self.videos.column_names:
            return self.describe(videos, "title")["title"]
        return pa.nulls(len(videos), pa.string())
