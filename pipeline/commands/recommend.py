import csv
import json
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import typer
from rich.console import Console

from nextwatch.pipeline.commands.options import Json
from nextwatch.pipeline.list_output import check_out_file, list_table, write_lists
from nextwatch.pipeline.terminal import libraries_logging_to, until_pipe_closes
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.storage import place
from nextwatch.serving.bundle import Bundle


def recommend(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, such as out/current.")],
    user: Annotated[str | None, typer.Option(metavar="ID", help="Recommend for this user.")] = None,
    history: Annotated[
        str | None,
        typer.Option(metavar="ID,ID", help="Videos watched, oldest first, quoted as in CSV."),
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Recommend for every user.")] = False,
    k: Annotated[int, typer.Option("-k", min=1, help="The length of each list.")] = 10,
    rank: Annotated[bool, typer.Option(help="Order by expected watch time.")] = True,
    out: Annotated[Path | None, typer.Option(help="Write a .parquet or .csv file.")] = None,
    as_json: Json = False,
) -> None:
    """Recommend videos from a bundle."""
    if everyone == (user is not None or history is not None):
        raise InputError("expected --user or --history (or both), or else --all")
    if out:
        check_out_file(out)
    watched, opened = _ids(history or ""), Bundle.open(place(bundle))
    with libraries_logging_to(None):
        from nextwatch.serving.recommender import ROW_SCHEMA, Recommender

        recommender = Recommender(opened)
        if everyone:
            tables = recommender.recommend_all(k, rank=rank)
        else:
            rows = recommender.recommend(user, watched, k, rank=rank)
            tables = iter([pa.Table.from_pylist(rows, ROW_SCHEMA)])
    if out:
        write_lists(tables, out)
        return
    with until_pipe_closes():
        for table in tables:
            if as_json:
                for row in table.to_pylist():
                    print(json.dumps(row))
            else:
                Console(highlight=False).print(list_table(table.to_pylist(), with_user=everyone))


def _ids(line: str) -> list[str]:
    try:
        return [video for row in csv.reader([line]) for video in row if video]
    except csv.Error:
        raise InputError(f"--history: expected one line of ids, got {line!r}") from None
