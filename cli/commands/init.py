import sys
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from nextwatch.errors import InputError
from nextwatch.schemas.tables import Table
from nextwatch.storage.files import replace_text
from nextwatch.tools.proposal.config_text import config_text
from nextwatch.tools.proposal.proposal import propose


def init(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Files, folders or globs, of any tables.")
    ],
    out: Annotated[Path, typer.Option(help="Where to write it, unless that file exists.")] = Path(
        "nextwatch.yaml"
    ),
    encoding: Annotated[str, typer.Option(help="Of the text files.")] = "utf-8",
) -> None:
    """Propose a config from the files' columns, print it and write it."""
    try:
        Table(path=files, encoding=encoding)
    except ValidationError:
        raise InputError(f"--encoding: {encoding!r} is unknown; try cp1252 or utf-16") from None
    proposal = propose(files, encoding)
    print(text := config_text(proposal, out.absolute().parent), flush=True)
    if out.exists() and out.stat().st_size:
        print(f"{out} exists, and is left as it is. --out names another file.", file=sys.stderr)
        return
    try:
        replace_text(out, text)
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}") from None
    doubts = [f"{name}.{key}" for name, own in proposal.tables.items() for key in own.doubts]
    check = f" Check {', '.join(doubts)} in it." * bool(doubts)
    print(f"Wrote {out}.{check} Next: nextwatch run {out}", file=sys.stderr)
