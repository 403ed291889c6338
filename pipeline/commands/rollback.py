from typing import Annotated

import typer

from nextwatch.components.shelf import Shelf
from nextwatch.pipeline.commands.options import ConfigFile, Overrides
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.output import Output


def rollback(
    config_file: ConfigFile,
    to: Annotated[
        str | None, typer.Option(metavar="VERSION", help="A bundle that `runs` lists.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Make the bundle before the live one live again."""
    output = Output(load_config(config_file, overrides or ()).output)
    print(f"{output.current} is now {Shelf(output).roll_back(to).version}")
