import sys
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import typer

from nextwatch.components.ingest.tasks import read_catalogue
from nextwatch.features.catalogue import Catalogue
from nextwatch.pipeline.commands.options import ConfigFile, Overrides
from nextwatch.schemas.config import Config
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.errors import InputError, StorageError
from nextwatch.schemas.manifest import LOGS_FOLDER, Manifest
from nextwatch.schemas.output import Output
from nextwatch.serving.removed import apply_catalogue
from nextwatch.storage.registry import Registry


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

    print(f"{registry.output.current} is now {registry.roll_back(to, prepare).version}")


def _latest_catalogue(config: Config, registry: Registry) -> Catalogue:
    """A broken export may be the very reason for the rollback, and must not stop it."""
    published = _live_catalogue(registry)
    try:
        latest = read_catalogue(config)
        if published and config.videos and config.videos.partial == "auto":
            known = published.videos["video"]
            if 2 * latest.mentions(known).sum() < len(known):
                raise InputError("videos lacks most of the live bundle's videos")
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
    return Catalogue(own.videos, own.removed, complete=live.config.videos.partial is not True)
