import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import typer

from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.cli.commands.options import ConfigFile, Overrides
from nextwatch.errors import InputError, StorageError
from nextwatch.logs.catalogue import Catalogue
from nextwatch.schemas.config import Config
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.manifest import Manifest
from nextwatch.serving.removed import apply_catalogue
from nextwatch.updates.catalogue import checked_catalogue, published_catalogue


def rollback(
    config_file: ConfigFile,
    to: Annotated[
        str | None, typer.Option(metavar="VERSION", help="A bundle that `runs` lists.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Make the run that was live before live again, without the videos removed since."""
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
    published = None
    if (live := registry.live()) and live.config.videos:
        with suppress(FileNotFoundError, pa.ArrowInvalid):  # So may a damaged bundle.
            published = published_catalogue(registry.folder(live), live)
    try:
        return checked_catalogue(config, published)
    except InputError as error:
        if isinstance(error, StorageError) or not published:
            raise
        print(f"{error}\nThe live bundle's catalogue is used in its place.", file=sys.stderr)
        return published
