"""Recommendations as a table on the terminal, or as a file."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from rich import box
from rich.table import Table
from rich.text import Text

from nextwatch.schemas.errors import InputError

_WRITERS = {".parquet": pq.ParquetWriter, ".csv": pyarrow.csv.CSVWriter}
_FORMULA_START = r"^([=+\-@\t\r])"


def printable(value: object) -> Text:
    """Users' text with no markup, and no character that a terminal would act on."""
    return Text(
        "".join(c if unicodedata.category(c) != "Cc" else repr(c)[1:-1] for c in str(value))
    )


def list_table(rows: Sequence[Any], *, with_user: bool = False) -> Table:
    ranked = any(row["score"] != row["candidate_score"] for row in rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    texts = ["user"] * with_user + ["video"] + ["title"] * any(row["title"] for row in rows)
    table.add_column("#", justify="right")
    for name in texts:
        table.add_column(name, overflow="fold")
    table.add_column("expected s" if ranked else "score", justify="right")
    table.add_column("source", style="dim")
    for row in rows:
        cells = (printable(row[name] or "") for name in texts)
        table.add_row(str(row["rank"]), *cells, f"{row['score']:.2f}", row["source"])
    return table


def check_out_file(file: Path) -> None:
    if file.suffix.lower() not in _WRITERS:
        raise InputError(f"--out {file}: expected a name that ends in .parquet or .csv")
    if not file.parent.is_dir():
        raise InputError(f"--out {file}: there is no folder {file.parent}")
    if file.is_dir():
        raise InputError(f"--out {file}: is a folder")


def write_lists(tables: Iterator[pa.Table], file: Path) -> None:
    """The file appears whole or not at all."""
    suffix = file.suffix.lower()
    if suffix == ".csv":
        tables = map(_without_formulas, tables)
    first = next(tables)
    with TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, file.name)
        with _WRITERS[suffix](str(draft), first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
        draft.replace(file)


def _without_formulas(table: pa.Table) -> pa.Table:
    """A leading apostrophe keeps a spreadsheet from running text that starts like a formula."""
    columns = [
        pc.if_else(
            pc.match_substring_regex(column, r"^-\d+$"),
            column,
            pc.replace_substring_regex(column, _FORMULA_START, r"'\1"),
        )
        if pa.types.is_string(column.type)
        else column
        for column in table.columns
    ]
    return pa.table(columns, schema=table.schema)
