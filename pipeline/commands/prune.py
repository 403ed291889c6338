from typing import Annotated

import typer

from nextwatch.pipeline.commands.options import ConfigFile, Overrides
from nextwatch.pipeline.lock import locked
from nextwatch.pipeline.terminal import libraries_logging_to
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.output import Output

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
        from nextwatch.pipeline import pruning

    if dry_run or not output.metadata.exists():
        old, verb = pruning.surplus(output, keep), "Would remove"
    else:
        with locked(output.folder), libraries_logging_to(None):
            old, verb = pruning.prune(output, keep), "Removed"
    for name in [*(f"run {r.id}" for r in old.runs), *(f"bundle {b.version}" for b in old.bundles)]:
        print(verb, name)
    if not old.runs and not old.bundles:
        print(f"There are no runs or bundles beyond the newest {keep}.")
