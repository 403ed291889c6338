import json
from typing import Annotated

import typer
from rich.console import Console

from nextwatch.bundles.output import Output
from nextwatch.cli.commands.options import AsOf, ConfigFile, Json, Overrides
from nextwatch.errors import RefusedError
from nextwatch.logs.forgotten import Forgotten
from nextwatch.pipeline.run import Until, run_pipeline
from nextwatch.runs.closing_summary import closing_summary
from nextwatch.schemas.config_file import load_config


def run(
    config_file: ConfigFile,
    as_of: AsOf = "",
    until: Annotated[Until, typer.Option(help="The last thing to do.")] = "publish",
    sample: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Try this share of the users, in <output>/sample."),
    ] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train both networks on the logs, evaluate them, and publish a bundle."""
    config = load_config(config_file, overrides or ())
    if sample is not None:
        # In an output of its own, so that a trial never replaces the live bundle.
        trial = [
            f"sample={sample}",
            f"output={json.dumps(str(Output(config.output).trial.folder))}",
        ]
        forgotten = Forgotten.read(Output(config.output).forgotten)
        config = load_config(config_file, [*(overrides or ()), *trial])
        if forgotten:
            forgotten.write(Output(config.output).forgotten)
    summary = run_pipeline(config, as_of, until)
    if as_json:
        print(summary.model_dump_json())
    else:
        Console(highlight=False).print(closing_summary(summary, Output(config.output)))
    if summary.refusal:
        raise RefusedError(summary.refusal)
