"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.")]
BundlePath = Annotated[
    str, typer.Argument(metavar="BUNDLE", help="A bundle's folder, such as out/current.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in seed=1."),
]
AsOf = Annotated[
    str,
    typer.Option(
        metavar="TIME",
        help="The exclusive end of the data, in ISO 8601 (UTC unless it says). "
        "By default, just after the last event.",
        show_default=False,
    ),
]
