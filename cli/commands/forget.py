from pathlib import Path
from typing import Annotated

import pyarrow as pa
import typer
from rich.console import Console

from nextwatch.bundles.output import Output
from nextwatch.cli.commands.options import ConfigFile, Overrides
from nextwatch.errors import InputError
from nextwatch.logs.id_list import read_ids
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.runs.closing_summary import fact_table
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.text import utf8
from nextwatch.storage.files import storage_errors


def forget(
    config_file: ConfigFile,
    user: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="May be given several times.")
    ] = None,
    users_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An id on each line, or a table with the users' column."),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Erase users from every bundle, artifact and report, and keep them out of later runs."""
    config = load_config(config_file, overrides or ())
    given = [utf8(own, "--user") for own in user or ()]
    ids = {*given, *(read_ids(users_file, config) if users_file else ())} - {""}
    if not ids:
        raise InputError("name a user with --user, or a file of ids with --users-file")
    with libraries_logging_to(None):
        from nextwatch.runs import forgetting

    with storage_errors(config.output):
        erased = forgetting.forget(output := Output(config.output), pa.array(ids, pa.string()))
    unknown = len(ids - erased.found)
    facts = {
        "Forgotten": f"{len(ids):,}" + f", of whom no bundle knew {unknown:,}" * bool(unknown),
        "Bundles": f"{erased.bundles:,} rewritten",
        "Reports": f"{erased.reports:,} rewritten",
        "Artifacts": f"{erased.artifacts:,} removed, so the next run reuses none",
        "List": str(output.forgotten),
    }
    Console(highlight=False).print(fact_table(facts.items()))
    if erased.untouched:
        raise InputError(
            f"{', '.join(map(str, erased.untouched))}: damaged, or a copy, so nothing was erased "
            "there. If it may hold these users, delete it"
        )
