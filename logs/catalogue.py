"""What is known about videos."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Floats, Hashes, Ints, contiguous, ints, take_or_null
from nextwatch.arrays.ids import IdIndex, row_hashes
from nextwatch.schemas.columns import VECTOR_ITEM
from nextwatch.storage.files import is_file
from nextwatch.storage.parquet import read_parquet, write_parquet

CATALOGUE_FILE = "videos.parquet"
EMBEDDING = "embedding"
_REMOVED_FILE = "removed.parquet"
_COMPLETE = b"complete"


class Catalogue:
    """What is known about each video, and which may be offered. Every list asks `offers`.

    Args:
        videos: One row for each video. It may be empty.
        removed: Videos that are not offered.
        complete: Whether those that it does not list are not offered either.
    """

    def __init__(
        self, videos: pa.Table, removed: pa.Array | None = None, *, complete: bool = False
    ) -> None:
        self.videos, self.complete = videos.combine_chunks(), complete
        self.removed = pa.array([], pa.string()) if removed is None else removed
        self._index, self._removed = IdIndex(videos["video"]), IdIndex(self.removed)

    @classmethod
    def read(cls, logs: Path, removed: Path | None = None) -> "Catalogue":
        videos, removed = read_parquet(logs / CATALOGUE_FILE), removed or logs / _REMOVED_FILE
        if not is_file(removed):
            return cls(videos)
        ids = read_parquet(removed)
        return cls(videos, contiguous(ids[0]), complete=_COMPLETE in (ids.schema.metadata or {}))

    def write(self, logs: Path) -> None:
        write_parquet(self.videos, logs / CATALOGUE_FILE)
        metadata = {_COMPLETE: b""} if self.complete else None
        write_parquet(pa.table({"video": self.removed}, metadata=metadata), logs / _REMOVED_FILE)

    @property
    def offers_all(self) -> bool:
        return not self.complete and not len(self.removed)

    def offers(self, videos: pa.Array | pa.ChunkedArray) -> Flags:
        stands = self._removed.rows(videos) < 0
        return stands & self.lists(videos) if self.complete else stands

    def mentions(self, videos: pa.Array | pa.ChunkedArray) -> Flags:
        """Whether the user's table has a row for each, which may fail its `where`."""
        return self.lists(videos) | (self._removed.rows(videos) >= 0)

    def lists(self, videos: pa.Array | pa.ChunkedArray) -> Flags:
        return self._index.rows(videos) >= 0

    def describe(self, videos: pa.Array | pa.ChunkedArray, *columns: str) -> pa.Table:
        """A row for each video, with nulls for the unknown ones. By default without embeddings."""
        names = columns or [name for name in self.videos.column_names if name != EMBEDDING]
        return take_or_null(self.videos.select(names), self._index.rows(videos))

    def embeddings(self, videos: pa.Array, width: int) -> Floats:
        """[videos, width], zero for those without one of that width."""
        found = np.zeros((len(videos), width), np.float32)
        if width:
            packed = self.describe(videos, EMBEDDING)[0]
            fits = ints(pc.binary_length(packed)) == width * VECTOR_ITEM.itemsize
            items = np.frombuffer(b"".join(packed.filter(fits).to_pylist()), VECTOR_ITEM)
            found[fits] = items.reshape(-1, width)
        return found

    @cached
    def embedding_widths(self) -> Ints:
        """[videos], zero for none."""
        if EMBEDDING not in self.videos.column_names:
            return np.zeros(len(self.videos), np.int64)
        return ints(pc.binary_length(self.videos[EMBEDDING])) // VECTOR_ITEM.itemsize

    @property
    def embedding_width(self) -> int:
        """The usual one."""
        return int(np.bincount(self.embedding_widths, self.embedding_widths > 0, 1).argmax())

    def hashes(self, videos: pa.Array | pa.ChunkedArray) -> Hashes:
        """Of each video's row, or zero."""
        return self._hashes[self._index.rows(videos)]

    @cached
    def _hashes(self) -> Hashes:
        return np.append(row_hashes(self.videos), np.uint64(0))

    def titles(self, videos: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if "title" in self.videos.column_names:
            return self.describe(videos, "title")["title"]
        return pa.nulls(len(videos), pa.string())
