"""A bundle's list of the videos that it knows and may not offer."""

from pathlib import Path

import pyarrow as pa

from nextwatch.arrays.columns import contiguous
from nextwatch.bundles import changes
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
    files = [VIDEO_VECTORS_FILE, f"{LOGS_FOLDER}/{CATALOGUE_FILE}", manifest.removed]
    files += [f"{SOURCES_FOLDER}/{CORPUS_FILE}"] * manifest.has_blend
    known = [contiguous(read_parquet(bundle / name, ["video"])[0]) for name in files if name]
    videos = pa.concat_arrays([*known, catalogue.removed]).unique()
    removed = videos.filter(~catalogue.offers(videos)).sort()
    if len(removed) or manifest.removed:
        with changes.drafting(bundle.parent) as scratch:
            write_parquet(pa.table({"video": removed}), draft := scratch / "removed.parquet")
            changes.set_removed(bundle, manifest, draft)
