import sys
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import typer

from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.cli.commands.options import ConfigFile, Overrides
from nextwatch.errors import InputError, StorageError
from nextwatch.evaluation.data.rules import SHRUNK_TABLE
from nextwatch.logs.catalogue import Catalogue
from nextwatch.logs.ingestion import read_catalogue
from nextwatch.schemas.config import Config
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.manifest import LOGS_FOLDER, Manifest
from nextwatch.serving.removed import apply_catalogue


def rollback(
    config_file: ConfigFile,
    to: Annotated[
        str | None, typer.Option(metavar="VERSION", help="A bundle that `runs` lists.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Make the bundle that was live before live again, without the videos removed since."""
    config = load_config(config_file, overrides or ())
    registry = Registry(Output(config.output))

    def prepare(bundle: Path, manifest: Manifest) -> None:
        if config.videos:
            apply_catalogue(_latest_catalogue(config, registry), bundle, manifest)

    before, live = registry.state(), registry.roll_back(to, prepare)
    print(f"{registry.output.current} is now {live.version}")
    for version in sorted(registry.state().withdrawn.keys() - before.withdrawn.keys()):
        print(f"Withdrew {version}", file=sys.stderr)


def _latest_catalogue(config: Config, registry: Registry) -> Catalogue:
    """A broken export may be the very reason for the rollback, and must not stop it."""
    assert config.videos
    published = _live_catalogue(registry)
    try:
        latest = read_catalogue(config)
        known = published.videos["video"] if published else pa.array([], pa.string())
        known = known.filter(published.offers(known)) if published else known
        left, least = latest.offers(known).sum(), SHRUNK_TABLE * len(known)
        if left < (min(least, 1) if config.videos.partial is False else least):
            raise InputError(
                f"{', '.join(config.videos.path)} offers only {left:,} of the live bundle's "
                f"{len(known):,} videos. If that is right, add --set videos.partial=false"
            )
    except InputError as error:
        if isinstance(error, StorageError) or not published:
            raise
        print(f"{error}\nThe live bundle's catalogue is used in its place.", file=sys.stderr)
        return published
    return latest


def _live_catalogue(registry: Registry) -> Catalogue | None:
    if not (live := registry.live()) or not live.config.videos:
        return None
    folder = registry.folder(live)
    try:
        own = Catalogue.read(folder / LOGS_FOLDER, folder / live.removed if live.removed else None)
    except (FileNotFoundError, pa.ArrowInvalid):
        return None  # So may a damaged bundle.
    # Format 1 offers what its catalogue lacks.
    complete = live.format > 1 and live.config.videos.partial is not True
    return Catalogue(own.videos, own.removed, complete=complete)
