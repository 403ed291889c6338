"""A bundle's list of the videos that it knows and may not offer."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from nextwatch.arrays.columns import contiguous
from nextwatch.bundles import changes
from nextwatch.bundles.bundle import file_of
from nextwatch.logs.catalogue import CATALOGUE_FILE, Catalogue
from nextwatch.schemas.manifest import (
    CORPUS_FILE,
    LOGS_FOLDER,
    SOURCES_FOLDER,
    VIDEO_VECTORS_FILE,
    Manifest,
)
from nextwatch.storage.parquet import read_parquet, write_parquet


def apply_catalogue(catalogue: Catalogue, bundle: Path, manifest: Manifest) -> None:
    """From now on the bundle offers only what `catalogue` does, however much older it is."""
    if len(removed := removed_videos(catalogue, bundle, manifest)) or manifest.removed:
        with changes.drafting(bundle.parent) as scratch:
            changes.set_removed(bundle, manifest, write_removed(removed, scratch))


def removed_videos(
    catalogue: Catalogue, bundle: Path, manifest: Manifest, further: Iterable[pa.Array] = ()
) -> pa.Array:
    """Of those that the bundle knows, and any `further` ones."""
    names = [VIDEO_VECTORS_FILE, f"{LOGS_FOLDER}/{CATALOGUE_FILE}", manifest.removed]
    names += [f"{SOURCES_FOLDER}/{CORPUS_FILE}"] * manifest.has_blend
    files = [file_of(bundle, manifest, name) for name in names if name]
    known = [contiguous(read_parquet(file, ["video"])[0]) for file in files]
    videos = pa.concat_arrays([*known, *further, catalogue.removed]).unique()
    return videos.filter(~catalogue.offers(videos)).sort()


def write_removed(videos: pa.Array, folder: Path) -> Path:
    write_parquet(pa.table({"video": videos}), draft := folder / "removed.parquet")
    return draft.rename(folder / changes.removed_name(draft))
