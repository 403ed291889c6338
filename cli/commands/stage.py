from typing import Annotated

import typer
from rich.console import Console

from nextwatch.bundles.output import Output
from nextwatch.cli.commands.options import AsOf, ConfigFile, Overrides
from nextwatch.errors import InputError, RefusedError
from nextwatch.pipeline.run import earlier_run, new_run, run_stage
from nextwatch.runs.closing_summary import closing_summary
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.stages import STAGES


def stage(
    config_file: ConfigFile,
    name: Annotated[str, typer.Argument(metavar="STAGE", help=", ".join(STAGES))],
    run_id: Annotated[
        str, typer.Option("--run", metavar="ID", help="What Ingest printed.", show_default=False)
    ] = "",
    as_of: AsOf = "",
    overrides: Overrides = None,
) -> None:
    """Run one stage, for a scheduler. Ingest starts a run and prints its id."""
    if name not in STAGES:
        raise InputError(f"there is no stage {name!r}; known: {', '.join(STAGES)}")
    if not run_id and name != STAGES[0]:
        raise InputError(f"{name} needs --run, with the id that {STAGES[0]} printed")
    config = load_config(config_file, overrides or ())
    record = earlier_run(config, run_id) if run_id else new_run(config, as_of)
    if summary := run_stage(record, name):
        Console(stderr=True, highlight=False).print(closing_summary(summary, Output(config.output)))
    print(record.id)
    if record.refusal:
        raise RefusedError(record.refusal)
