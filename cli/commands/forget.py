import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pyarrow as pa
import typer
from rich.console import Console

from nextwatch.bundles.output import Output
from nextwatch.cli.commands.options import ConfigFile, Json, Overrides
from nextwatch.errors import InputError
from nextwatch.logs.id_list import read_ids
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.runs.closing_summary import fact_table
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.text import utf8
from nextwatch.storage.files import storage_errors

if TYPE_CHECKING:
    from nextwatch.runs.forgetting import Erased

_UNKNOWN_NAMED = 10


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
    as_json: Json = False,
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
    unknown = sorted(ids - erased.found)
    if as_json:
        counts = {name: getattr(erased, name) for name in ("bundles", "reports", "artifacts")}
        print(json.dumps({"erased": sorted(erased.found), "unknown": unknown, **counts}))
    else:
        Console(highlight=False).print(fact_table(_facts(len(ids), unknown, erased, output)))
    if erased.untouched:
        raise InputError(
            f"{', '.join(map(str, erased.untouched))}: damaged, or a copy, so nothing was erased "
            "there. If it may hold these users, delete it"
        )


def _facts(
    asked: int, unknown: list[str], erased: "Erased", output: Output
) -> Iterator[tuple[str, str]]:
    yield "Forgotten", f"{asked:,}, now on the list in {output.forgotten}"
    if unknown:
        named = ", ".join(map(repr, unknown[:_UNKNOWN_NAMED]))
        more = f" and {len(unknown) - _UNKNOWN_NAMED:,} more" * (len(unknown) > _UNKNOWN_NAMED)
        yield "In no bundle", f"{named}{more}. Mistyped, or forgotten before?"
    yield "Bundles", f"{erased.bundles:,} rewritten"
    yield "Reports", f"{erased.reports:,} rewritten"
    yield "Artifacts", f"{erased.artifacts:,} removed"
    yield "Still there", "their share in counts, weights and vocabularies, until later runs"
