"""CSV, and its relatives with other separators."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile

from nextwatch.components.ingest import sql
from nextwatch.components.ingest.source import RawBatch, UnreadableError, fold
from nextwatch.components.ingest.text import MAX_LINE_CHARS, read_blocks
from nextwatch.schemas.tables import Table

_DELIMITERS = (",", ";", "\t", "|", "::")
_HEADER_WITHIN_LINES = 30
_MAX_REPAIRS = 20


@dataclass(frozen=True)
class _Line:
    """One way to split one of the first lines."""

    number: int
    delimiter: str
    fields: list[str]
    padded: bool
    """Whether spaces belong to the separator, as in "user, video"."""


class Delimited:
    def __init__(self, file: Path, table: Table, wanted: set[str], head: str) -> None:
        """`wanted` are the folded names that mark the header, and `head` is the file's start."""
        self._file, self._encoding = file, table.encoding
        lines = [
            _Line(number, delimiter, _split(line, delimiter), _is_padded(line, delimiter))
            for number, line in enumerate(head.split("\n")[:_HEADER_WITHIN_LINES], start=1)
            for delimiter in ([table.delimiter] if table.delimiter else _DELIMITERS)
        ]
        header = _imply_header(lines, table.columns) if table.columns else _header(lines, wanted)
        self.names = header.fields
        self._skipped_lines, self._delimiter = header.number, header.delimiter
        self._quoted = _is_quoted(header.delimiter)
        self._padded = header.padded

    def batches(self, names: list[str], rows: int) -> Iterator[RawBatch]:
        to_skip = self._skipped_lines
        for block in read_blocks(self._file, self._encoding, rows, self._quoted):
            *skipped, block = block.split("\n", to_skip)
            to_skip -= len(skipped)
            yield self._parse_block(block, names)

    def _parse_block(self, block: str, names: list[str]) -> RawBatch:
        escape, batch = '"', self._parse(block, names, '"')
        if batch.malformed and '\\"' in block:  # Spark and MySQL escape with a backslash.
            retried = self._parse(block, names, "\\")
            if len(retried.values) > len(batch.values):
                escape, batch = "\\", retried
        # A quote that is never closed swallows the lines after it, so parse again without it.
        removed: list[str] = []
        for _ in range(_MAX_REPAIRS):
            openers = {text.split("\n", 1)[0] for text in batch.malformed if "\n" in text}
            if not openers:
                return RawBatch(batch.values, [*removed, *batch.malformed])
            lines = block.split("\n")
            removed += [line for line in lines if line in openers]
            block = "\n".join(line for line in lines if line not in openers)
            batch = self._parse(block, names, escape)
        raise UnreadableError(f"many quotes are never closed, as in {min(openers)[:200]!r}")

    def _parse(self, block: str, names: list[str], escape: str) -> RawBatch:
        fields = [f"c{position}" for position in range(len(self.names))]
        chosen = [fields[self.names.index(name)] for name in names]
        # DuckDB reads only from files, and decodes few encodings itself.
        with NamedTemporaryFile(suffix=".csv") as copy, sql.connect() as connection:
            size = copy.write(block.encode())
            copy.flush()
            # DuckDB scans each quarter of its buffer apart and guesses where rows start there,
            # which quoted line breaks mislead. `parallel = false` would hide unclosed quotes.
            buffer_size = 4 * (size + MAX_LINE_CHARS)
            values = connection.sql(f"""
                SELECT {", ".join(f"trim({field})" if self._padded else field for field in chosen)}
                FROM read_csv(
                    {sql.literal(copy.name)}, columns = {dict.fromkeys(fields, "VARCHAR")},
                    delim = {sql.literal(self._delimiter)}, new_line = '\\n',
                    quote = '{'"' if self._quoted else ""}',
                    escape = '{escape if self._quoted else ""}',
                    auto_detect = false, header = false, hive_partitioning = false,
                    max_line_size = {MAX_LINE_CHARS}, store_rejects = true,
                    rejects_line_size_limit = {2 * MAX_LINE_CHARS}, buffer_size = {buffer_size})
                WHERE {" OR ".join(f"ltrim({field}) <> ''" for field in fields)}
            """).to_arrow_table()
            rejects = connection.sql(
                "SELECT first(csv_line) FROM reject_errors GROUP BY line ORDER BY line"
            ).fetchall()
        malformed = [
            line.strip("\n") for (line,) in rejects if line.strip(self._delimiter + " \t\n")
        ]
        return RawBatch(values.rename_columns(names), malformed)


def first_rows(head: str) -> tuple[str, list[list[str]]]:
    """The separator that gives most lines the most fields, and the lines split at it."""
    lines = [line for line in head.split("\n")[:_HEADER_WITHIN_LINES] if line.strip()]
    splits = {own: [_split(line, own) for line in lines] for own in _DELIMITERS}
    if all("::" in line for line in lines):  # Its fields are not quoted, and may hold many commas.
        return "::", splits["::"]
    return max(splits.items(), key=lambda split: median(map(len, split[1])))


def _is_quoted(delimiter: str) -> bool:
    """A separator such as `::` is chosen so that no field needs quotes."""
    return len(delimiter) == 1


def _is_padded(line: str, delimiter: str) -> bool:
    return line.count(delimiter) == line.count(f"{delimiter} ") > 0


def _split(line: str, delimiter: str) -> list[str]:
    if not _is_quoted(delimiter):
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _header(lines: list[_Line], wanted: set[str]) -> _Line:
    """The line that names most of the wanted columns. What is above it is a title."""
    return max(
        lines, key=lambda line: (len(wanted & set(map(fold, line.fields))), len(line.fields))
    )


def _imply_header(lines: list[_Line], names: list[str]) -> _Line:
    """The header of a file whose columns the config names."""
    fitting = [line for line in lines if len(line.fields) == len(names)]
    if not fitting:
        found = max(len(line.fields) for line in lines)
        raise UnreadableError(
            f"its lines have {found} field(s), but {len(names)} columns are named",
            "columns or delimiter",
        )
    first = fitting[0]
    is_header = list(map(fold, first.fields)) == list(map(fold, names))
    return _Line(first.number if is_header else 0, first.delimiter, names, False)
