from typing import Annotated

import typer

from nextwatch.bundles.output import Output
from nextwatch.cli.commands.options import ConfigFile, Overrides
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.schemas.config_file import load_config
from nextwatch.storage.files import children
from nextwatch.storage.locks import run_lock

_KEPT_UNLESS_SET = 3


def prune(
    config_file: ConfigFile,
    keep: Annotated[
        int | None,
        typer.Option(min=1, help=f"By default the config's `keep`, or else {_KEPT_UNLESS_SET}."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    overrides: Overrides = None,
) -> None:
    """Remove all but the newest runs and bundles, with the artifacts that only they used."""
    config = load_config(config_file, overrides or ())
    output = Output(config.output)
    keep = keep or (_KEPT_UNLESS_SET if config.keep == "all" else config.keep)
    with libraries_logging_to(None):
        from nextwatch.runs import pruning

    if dry_run or not children(output.folder):
        old, verb = pruning.surplus(output, keep), "Would remove"
    else:
        with run_lock(output.folder) as confirm, libraries_logging_to(None):
            old, verb = pruning.prune(output, keep, confirm), "Removed"
    lines = [f"{verb} {name}" for name in old.names]
    print("\n".join(lines) or f"There is nothing beyond the newest {keep} runs and bundles.")
