"""Every video that a list can hold."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Hashes, Ints, contiguous, exploded, positions
from nextwatch.arrays.ids import IdIndex, id_hash
from nextwatch.features.moments import Moments
from nextwatch.logs.catalogue import Catalogue


def grown(videos: pa.Array, *joining: pa.Array | pa.ChunkedArray) -> pa.Array:
    """`videos`, and after them the others in order."""
    others = pa.concat_arrays([*map(contiguous, joining)]).unique()
    return pa.concat_arrays([videos, others.filter(IdIndex(videos).rows(others) < 0).sort()])


@dataclass(frozen=True, eq=False)
class Corpus:
    """Sources and rules name a video by its row here, and no video by -1."""

    videos: pa.Array
    catalogue: Catalogue
    end: int
    """The moment up to which the sources have counted."""
    catalogue_lead: int = 0
    """How long after `end` an upload still counts as being out."""

    def __len__(self) -> int:
        return len(self.videos)

    def rows(self, videos: pa.Array | pa.ChunkedArray) -> Ints:
        return self._index.rows(videos)

    def history(self, at: Moments, most: int) -> Ints:
        """The rows of each moment's latest watches, newest first. [moments, at most `most`]"""
        moments, videos = exploded(at.history(most))
        lengths = np.bincount(moments, minlength=len(at))
        history = np.full((len(at), lengths.max(initial=1)), -1)
        history[moments, lengths[moments] - 1 - positions(moments)] = self.rows(videos)
        return history

    @cached
    def offered(self) -> Flags:
        """[videos], whether the catalogue lets each be offered."""
        return self.catalogue.offers(self.videos)

    @cached
    def hashes(self) -> Hashes:
        """Of each row's id, and 0 for -1. They are the same in every corpus."""
        return np.append(id_hash(self.videos), np.uint64(0))

    @cached
    def _index(self) -> IdIndex:
        return IdIndex(self.videos)
