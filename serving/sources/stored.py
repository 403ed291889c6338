"""The counted sources as files: the corpus, and one table for each."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa

from nextwatch.arrays.columns import contiguous
from nextwatch.features.corpus import Corpus
from nextwatch.logs.catalogue import Catalogue
from nextwatch.schemas.manifest import CORPUS_FILE
from nextwatch.schemas.settings import SourceSettings
from nextwatch.serving.sources import CountedSource, Source, counted_sources, source_names
from nextwatch.serving.sources.network import NetworkSource
from nextwatch.storage.parquet import read_parquet, write_parquet

_TIMES = (b"end", b"catalogue_lead")


def write_corpus(videos: pa.Array, end: int, catalogue_lead: int, folder: Path) -> None:
    times = dict(zip(_TIMES, map(str, (end, catalogue_lead)), strict=True))
    write_parquet(pa.table({"video": videos}, metadata=times), folder / CORPUS_FILE)


def read_corpus(folder: Path, catalogue: Catalogue) -> Corpus:
    table = read_parquet(folder / CORPUS_FILE)
    times = (int(table.schema.metadata[key]) for key in _TIMES)
    return Corpus(contiguous(table["video"]), catalogue, *times)


def source_file(folder: Path, kind: type[CountedSource]) -> Path:
    return folder / f"source-{quote(kind.name, safe='')}.parquet"


def read_counted(
    folder: Path, names: Sequence[str], corpus: Corpus, config: SourceSettings
) -> list[Source]:
    kinds = counted_sources(names)
    return [kind(read_parquet(source_file(folder, kind)), corpus, config) for kind in kinds]


def read_sources(
    folder: Path, names: Sequence[str], network: NetworkSource, config: SourceSettings
) -> list[Source]:
    """Those that are named as in `serving.sources`, with the network last if it is among them."""
    counted = read_counted(folder, names, network.corpus, config)
    return [*counted, network] if network.name in source_names(names) else counted
