"""The first rows of a file about which nothing is known."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from nextwatch.logs.readers.delimited import Delimited, first_rows
from nextwatch.logs.readers.files import partition_values
from nextwatch.logs.readers.formats import open_source
from nextwatch.logs.readers.raw import READING_ERRORS, UnreadableError, fold
from nextwatch.logs.readers.text import read_blocks
from nextwatch.logs.readers.values import to_plain
from nextwatch.schemas.tables import Table

_ROWS = 5_000
_IS_VALUE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")


@dataclass(frozen=True)
class Peek:
    columns: dict[str, pa.Array]
    settings: dict[str, Any]
    """What the table's config needs to read the file."""

    @property
    def has_header(self) -> bool:
        return "columns" not in self.settings


def peek(file: Path, encoding: str) -> Peek:
    """Raises `UnreadableError`, or `UnicodeError` for text in another encoding."""
    settings: dict[str, Any] = {} if encoding == "utf-8" else {"encoding": encoding}
    try:
        source = open_source(file, Table(path=[str(file)], **settings), set())
        if isinstance(source, Delimited):
            delimiter, rows = first_rows(next(read_blocks(file, encoding, _ROWS)))
            width = max(map(len, rows), key=[len(row) for row in rows].count)
            # A title above the header fills only a cell or two.
            full = (row for row in rows if len(row) == width and 2 * sum(map(bool, row)) > width)
            header = next(full, [])
            if any(map(_IS_VALUE.fullmatch, header)):
                names = [f"column{number + 1}" for number in range(width)]
                settings |= {"delimiter": delimiter, "columns": names}
            table = Table(path=[str(file)], **settings | {"delimiter": delimiter})
            source = open_source(file, table, set(map(fold, header)))
        names = [name for name in dict.fromkeys(source.names if source else ()) if name.strip()]
        batch = next(source.batches(names, _ROWS), None) if source and names else None
    except READING_ERRORS as error:
        raise UnreadableError(f"cannot be read: {str(error).splitlines()[0]}") from None
    if not batch or not len(batch.values):
        raise UnreadableError("it has no rows")
    columns = {}
    for name in names:
        with suppress(pa.ArrowException):  # Bytes that are no text are of no use to us.
            columns[name.strip()] = to_plain(batch.values[name])
    for name, value in partition_values(file).items():
        columns.setdefault(name, pa.array([value] * len(batch.values), pa.string()))
    if not columns:
        raise UnreadableError("it has no column of text or numbers")
    return Peek(columns, settings)
