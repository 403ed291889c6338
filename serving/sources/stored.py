"""The counted sources as files: the corpus, and each source's counts and later changes.

A bundle's changes are those that its updates made. A run's are those of its hold-out, replayed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
from pydantic import BaseModel

from nextwatch.arrays.columns import contiguous, ints
from nextwatch.features.corpus import Corpus
from nextwatch.logs.catalogue import Catalogue
from nextwatch.schemas.manifest import CORPUS_FILE
from nextwatch.schemas.settings import SourceSettings
from nextwatch.serving.sources import CountedSource, Source, counted_sources, source_names
from nextwatch.serving.sources.network import NetworkSource
from nextwatch.serving.sources.source import END
from nextwatch.serving.sources.watch_log import Change
from nextwatch.storage.files import is_file
from nextwatch.storage.parquet import read_parquet, write_parquet

_GROWTH = b"growth"


class Growth(BaseModel):
    """Videos only ever join the corpus at its end, so that every row keeps its meaning."""

    sizes: dict[int, int]
    """By each moment that was counted up to. The counts end at the first, and changes follow."""
    catalogue_lead: int
    is_fast: bool = False
    """Whether much of what is watched after the first moment is new."""


def write_corpus(videos: pa.Array, growth: Growth, folder: Path) -> None:
    table = pa.table({"video": videos}, metadata={_GROWTH: growth.model_dump_json()})
    write_parquet(table, folder / CORPUS_FILE)


def read_corpus(file: Path) -> tuple[pa.Array, Growth]:
    table = read_parquet(file)
    return contiguous(table["video"]), Growth.model_validate_json(table.schema.metadata[_GROWTH])


def counts_name(kind: type[CountedSource]) -> str:
    return f"source-{quote(kind.name, safe='')}.parquet"


def changes_name(kind: type[CountedSource]) -> str:
    return f"changes-of-{counts_name(kind)}"


def dated_change(
    kind: type[CountedSource], change: Change, corpus: Corpus, config: SourceSettings
) -> pa.Table:
    counts = kind.change(change, corpus, config)
    return counts.append_column(END, pa.repeat(corpus.end, len(counts)))


@dataclass(frozen=True)
class StoredSources:
    folder: Path
    catalogue: Catalogue

    @property
    def growth(self) -> Growth:
        return self._corpus[1]

    @property
    def ends(self) -> list[int]:
        return sorted(self.growth.sizes)

    def corpus(self, end: int | None = None) -> Corpus:
        """At one of the `ends`, by default the first."""
        end = self.ends[0] if end is None else end
        videos = self._corpus[0][: self.growth.sizes[end]]
        return Corpus(videos, self.catalogue, end, self.growth.catalogue_lead)

    def counted(self, names: Sequence[str], corpus: Corpus, config: SourceSettings) -> list[Source]:
        return [kind(self.counts(kind, corpus), corpus, config) for kind in counted_sources(names)]

    def served(
        self, names: Sequence[str], network: NetworkSource, config: SourceSettings
    ) -> list[Source]:
        """Named as in `serving.sources`, with the network last if it is among them."""
        counted = self.counted(names, network.corpus, config)
        return [*counted, network] if network.name in source_names(names) else counted

    def counts(self, kind: type[CountedSource], corpus: Corpus) -> pa.Table:
        """As they stand at the end of `corpus`."""
        stored, age = self._read(self.folder / counts_name(kind)), corpus.end - self.ends[0]
        if not is_file(file := self.folder / changes_name(kind)):
            return stored
        changes = self._read(file)
        changes = changes.filter(ints(changes[END]) <= corpus.end)
        if not age and not len(changes) and len(self.ends) > 1:
            return stored
        return kind.updated(stored, age, changes, corpus)

    @cached_property
    def _read(self) -> Callable[[Path], pa.Table]:
        return cache(lambda file: read_parquet(file).combine_chunks())

    @cached_property
    def _corpus(self) -> tuple[pa.Array, Growth]:
        return read_corpus(self.folder / CORPUS_FILE)
