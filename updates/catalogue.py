"""The catalogue as it is now, for an update or a rollback."""

from pathlib import Path

import pyarrow as pa

from nextwatch.bundles.bundle import file_of
from nextwatch.errors import InputError
from nextwatch.evaluation.data.catalogue import require_one_width
from nextwatch.evaluation.data.rules import SHRUNK_TABLE
from nextwatch.logs.catalogue import CATALOGUE_FILE, Catalogue
from nextwatch.logs.ingestion import read_catalogue
from nextwatch.schemas.config import Config
from nextwatch.schemas.manifest import LOGS_FOLDER, Manifest


def published_catalogue(bundle: Path, manifest: Manifest) -> Catalogue:
    logs = file_of(bundle, manifest, f"{LOGS_FOLDER}/{CATALOGUE_FILE}").parent
    own = Catalogue.read(logs, bundle / manifest.removed if manifest.removed else None)
    videos = manifest.config.videos
    # Format 1 offers what its catalogue lacks.
    complete = manifest.format > 1 and videos is not None and videos.partial is not True
    return Catalogue(own.videos, own.removed, complete=complete)


def checked_catalogue(config: Config, published: Catalogue | None) -> Catalogue:
    """Raises `InputError` if `videos` cannot be read, or would take down much of `published`."""
    assert config.videos
    require_one_width(config.videos, latest := read_catalogue(config))
    known = published.videos["video"] if published else pa.array([], pa.string())
    known = known.filter(published.offers(known)) if published else known
    left, least = latest.offers(known).sum(), SHRUNK_TABLE * len(known)
    if left < (min(least, 1) if config.videos.partial is False else least):
        raise InputError(
            f"{', '.join(config.videos.path)} offers only {left:,} of the live bundle's "
            f"{len(known):,} videos. If that is right, add --set videos.partial=false"
        )
    return latest
