import csv
import json
from collections.abc import Iterable
from typing import Annotated

import pyarrow as pa
import typer
from rich.console import Console

from nextwatch.bundles.bundle import Bundle
from nextwatch.bundles.output import resolve_link
from nextwatch.cli.commands.options import BundlePath, Json
from nextwatch.cli.pipes import until_pipe_closes
from nextwatch.errors import InputError
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.schemas.manifest import Manifest
from nextwatch.schemas.scores import Weighting
from nextwatch.schemas.text import check_utf8
from nextwatch.serving.rows import ROW_SCHEMA
from nextwatch.storage.files import to_path
from nextwatch.storage.privacy import as_private_as
from nextwatch.tools.list_output import list_table
from nextwatch.tools.table_files import out_file, write_tables


def _ids_option(help: str) -> object:
    return typer.Option(metavar="ID,ID", help=help, show_default=False)


def recommend(
    bundle: BundlePath,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Recommend for this user.")] = None,
    history: Annotated[
        str | None, _ids_option("Videos watched, oldest first, quoted as in CSV.")
    ] = None,
    similar: Annotated[
        str | None, typer.Option(metavar="ID", help="Videos like this one instead.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Recommend for every user.")] = False,
    k: Annotated[int, typer.Option("-k", min=1, help="The length of each list.")] = 10,
    rank: Annotated[bool, typer.Option(help="Order by the ranker's score.")] = True,
    allow: Annotated[str | None, _ids_option("The only videos that may be given.")] = None,
    block: Annotated[str | None, _ids_option("Videos that may not.")] = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write a .parquet or .csv file.")
    ] = None,
    beam: Annotated[
        list[str] | None,
        typer.Option(metavar="OPTION", help="For the Beam job of --all with --out."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Recommend videos from a bundle."""
    check_utf8({"--user": user, "--history": history, "--similar": similar, "--allow": allow})
    check_utf8({"--block": block, "--out": out, "--beam": beam, "BUNDLE": bundle})
    if everyone + (similar is not None) + (user is not None or history is not None) != 1:
        raise InputError("expected --user or --history (or both), or else --similar, or else --all")
    if everyone and (allow is not None or block is not None):
        raise InputError("--allow and --block are for one list, and not for --all")
    if beam and not (everyone and out):
        raise InputError("--beam needs --all and --out")
    file, folder = out_file(out) if out else None, resolve_link(to_path(bundle))
    watched, blocked = _ids(history, "--history"), _ids(block, "--block")
    allowed = None if allow is None else _ids(allow, "--allow")
    opened = Bundle.open(folder)
    with libraries_logging_to(None):
        if everyone and file:
            from nextwatch.tools.batch_lists import export_lists

            with as_private_as([folder / Manifest.file], file):
                return export_lists(folder if beam else opened.folder, file, k, rank, beam or ())

        from nextwatch.serving.recommender import Recommender

        recommender = Recommender(opened)
        if everyone:
            tables: Iterable[pa.Table] = recommender.recommend_all(k, rank=rank)
        elif similar is not None:
            rows = recommender.similar(similar, k, allow=allowed, block=blocked)
        else:
            rows = recommender.recommend(user, watched, k, rank=rank, allow=allowed, block=blocked)
    if not everyone:
        tables = [pa.Table.from_pylist(rows, ROW_SCHEMA)]
    if file:
        with as_private_as([folder / Manifest.file], file):
            return write_tables(tables, ROW_SCHEMA, file)
    return _print(tables, opened.manifest.weighting, with_user=everyone, as_json=as_json)


def _print(
    tables: Iterable[pa.Table], weighting: Weighting | None, *, with_user: bool, as_json: bool
) -> None:
    with until_pipe_closes():
        for table in tables:
            if as_json:
                for row in table.to_pylist():
                    print(json.dumps(row))
            else:
                shown = list_table(table.to_pylist(), weighting, with_user=with_user)
                Console(highlight=False).print(shown)


def _ids(line: str | None, option: str) -> list[str]:
    try:
        return [video for row in csv.reader([line or ""]) for video in row if video]
    except csv.Error:
        raise InputError(f"{option}: expected one line of ids, got {line!r}") from None
