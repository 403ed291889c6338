"""The candidate network's video vectors, and those of the uploads that came after it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.models.candidate.content import Content, without_vectors
from nextwatch.models.candidate.video_vectors import read_taste_columns, read_videos
from nextwatch.models.index import ExtendedIndex, Index, Vectors
from nextwatch.schemas.manifest import CONTENT_FOLDER
from nextwatch.serving.sources.network import NetworkSource

MOST_ADDED = 20_000
"""The newest so many. Each is scored at every request, until a run puts it in the index."""


@dataclass(frozen=True)
class NetworkVectors:
    index: Index
    videos: pa.Array
    taste: slice
    content: Content | None

    @classmethod
    def read(cls, folder: Path, index: Index) -> "NetworkVectors":
        """From a bundle or a trained model."""
        content = Content.read(folder / CONTENT_FOLDER)
        return cls(index, read_videos(folder), read_taste_columns(folder), content)

    def source(
        self, queries: Callable[[Moments], Vectors], corpus: Corpus, *, alone: bool = False
    ) -> NetworkSource:
        """If it is the only source, the corpus is whatever has a vector."""
        index, videos, content = self.index, self.videos, self.content
        if content:
            end = corpus.end + corpus.catalogue_lead
            if len(new := without_vectors(corpus.catalogue, videos, end)[:MOST_ADDED]):
                index = ExtendedIndex(index, content.vectors(corpus.catalogue, new))
                videos = pa.concat_arrays([videos, new])
        corpus = replace(corpus, videos=videos) if alone else corpus
        trained = content.trained if content else None
        return NetworkSource(queries, index, videos, corpus, self.taste, trained)
