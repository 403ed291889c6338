"""CSV, and its relatives with other separators."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile

import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.logs.readers import sql
from nextwatch.logs.readers.raw import RawBatch, UnreadableError, fold
from nextwatch.logs.readers.regular_csv import read_regular
from nextwatch.logs.readers.text import MAX_LINE_CHARS, read_blocks
from nextwatch.schemas.tables import Table

_DELIMITERS = (",", ";", "\t", "|", "::")
_HEADER_WITHIN_LINES = 30
_MAX_REPAIRS = 20
_TELLING_ROWS = 10
_TELLING_CHARS = 8
_MAX_REPEAT = 100  # A regular expression cannot count far.


@dataclass(frozen=True)
class _Line:
    """One way to split one of the first lines."""

    number: int
    delimiter: str
    fields: list[str]
    padded: bool
    """Whether spaces belong to the separator, as in "user, video"."""


@dataclass(frozen=True)
class _Span:
    """A quoted field with line breaks, which may be rows between two stray quotes."""

    record: list[str]
    column: int

    def holds_rows(self, delimiter: str) -> bool | None:
        """None if it can be read either way."""
        at, width = self.column, len(self.record)
        first, *middle, last = (line.split(delimiter) for line in self.record[at].split("\n"))
        middle = [row for row in middle if "".join(row).strip()]
        rows = [row for row in middle if len(row) == width]
        # The rest of the first row and the start of the last make one more.
        if len(last) > at and len(first) >= width - at:
            rows.append([*last[:at], "", *first[len(first) - (width - at - 1) :]])
        if 2 * len(rows) <= len(middle):
            return False
        # The record's other fields are surely values, so they show what a row looks like.
        pairs = [
            [(row[n], own) for n, own in enumerate(self.record) if n != at and row[n] and own]
            for row in rows
        ]
        if any(_are_times(*pair) for row in pairs for pair in row):
            return True
        if sum("\n" in own for own in self.record) > 1:  # Chance seldom pairs two in one record.
            return False
        plain = [row for row in pairs if not any(_is_prose(*pair) for pair in row)]
        are_many = len(plain) >= _TELLING_ROWS
        are_alike = any(2 * sum(_are_alike(*pair) for pair in row) > len(row) for row in plain)
        ends_fit = (len(first), len(last)) == (width - at, at + 1) and bool(first[0] and last[-1])
        return {3: True, 2: None}.get(are_many + are_alike + ends_fit, False)


class _AmbiguousError(Exception):
    def __init__(self, first: int, last: int) -> None:
        """The lines of a block, from 1, on which a span starts and ends."""
        self.lines = first, last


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
        self._fields = [f"c{position}" for position in range(len(self.names))]
        self._skipped_lines, self._delimiter = header.number, header.delimiter
        self._quoted = _is_quoted(header.delimiter)
        self._padded = header.padded
        self._finds_spans = False  # It costs time, so it starts with the first block that needs it.
        self._trailing = any(  # Whether rows may end in separators that the header lacks.
            set(line.fields[len(self.names) :]) == {""}
            for line in lines
            if line.delimiter == header.delimiter and line.number > header.number
        )

    def batches(self, names: list[str], rows: int) -> Iterator[RawBatch]:
        to_skip = self._skipped_lines
        for number, block in enumerate(self._blocks(rows)):
            *skipped, block = block.split("\n", to_skip)
            to_skip -= len(skipped)
            try:
                yield self._parse_block(block, names)
            except _AmbiguousError as error:
                # Lines are counted only now, which spares every other file.
                before = sum(own.count("\n") for own in islice(self._blocks(rows), number))
                first, last = (before + len(skipped) + line for line in error.lines)
                raise UnreadableError(
                    f"line {first} opens a quote that line {last} closes, but each line also looks "
                    'like a row. If they are rows, write a value such as "a as """a". '
                    "If they are one value, export Parquet or JSON Lines"
                ) from None

    def _blocks(self, rows: int) -> Iterator[str]:
        return read_blocks(
            self._file, self._encoding, rows, self._delimiter if self._quoted else ""
        )

    def _chosen(self, names: list[str]) -> list[str]:
        return [self._fields[self.names.index(name)] for name in names]

    def _parse_block(self, block: str, names: list[str]) -> RawBatch:
        if self._quoted and not self._padded:
            regular = read_regular(block, self._delimiter, self._fields, self._chosen(names))
            if regular is not None:
                return RawBatch(regular.rename_columns(names))
        escape, (batch, spans) = '"', self._parse(block, names, '"')
        if batch.malformed and '\\"' in block:  # Spark and MySQL escape with a backslash.
            retried = self._parse(block, names, "\\")
            if len(retried[0].values) > len(batch.values):
                escape, (batch, spans) = "\\", retried
        if not self._quoted or '"' not in block or _is_line_by_line(block, batch):
            return batch
        if not self._finds_spans:
            self._finds_spans = True
            batch, spans = self._parse(block, names, escape)
        # A stray quote swallows the lines after it, so parse again without it.
        removed: list[str] = []
        for _ in range(_MAX_REPAIRS):
            block, misquoted = self._drop_misquoted(block, escape)
            openers = {text.split("\n", 1)[0] for text in batch.malformed if "\n" in text}
            if misquoted:
                removed += misquoted
            elif openers:  # Their fields are too long.
                lines = block.split("\n")
                removed += [line for line in lines if line in openers]
                block = "\n".join("" if line in openers else line for line in lines)
            elif (freed := self._free_rows(block, spans, escape)) != block:
                block = freed
            else:
                return RawBatch(batch.values, [*removed, *batch.malformed])
            batch, spans = self._parse(block, names, escape)
        example = f", as in {removed[-1][:200]!r}" if removed else ""
        raise UnreadableError(f"many quotes are never closed{example}")

    def _drop_misquoted(self, block: str, escape: str) -> tuple[str, list[str]]:
        """Empties and returns the lines with a quote that start no well-formed record.

        DuckDB joins some of those to later lines, and reports nothing or another line.
        """
        separator, width = re.escape(self._delimiter), len(self.names)

        def fields(barred: str) -> str:
            plain = f'[^{re.escape(escape)}"{barred}]*'
            escaped = '""' if escape == '"' else r"\\[\s\S]"
            unquoted = rf'(?: ?[^ "{separator}\n]|  )[^{separator}\n]*| ?'
            field = f'(?: ?"{plain}(?:{escaped}{plain})*" *|{unquoted})'
            return f"{field}(?:{separator}{field}){{{width - 1}}}"

        # DuckDB allows empty fields beyond the last column, even where a stray quote made them.
        trailing = fields("" if self._trailing else r"\n") + f"(?:{separator})+"
        record = rf'(?:[^"\n]*|{fields("")}|{trailing})\n'
        if width <= _MAX_REPEAT:  # Arrow is many times faster at finding nothing wrong.
            whole = pa.scalar(block, pa.large_string())
            if pc.match_substring_regex(whole, f"^(?:{record})*$").as_py():
                return block, []
        kept, dropped = [], []
        for sound, line in re.findall(rf"((?:{record}){{1,{_MAX_REPEAT}}})|(.*)\n", block):
            kept.append(sound or "\n")
            dropped += [line] if line else []
        return "".join(kept), dropped

    def _free_rows(self, block: str, spans: list[_Span], escape: str) -> str:
        """Makes the quote that opens a span of rows a part of its value."""
        parts, done = [], 0
        for span in spans:
            if (holds_rows := span.holds_rows(self._delimiter)) is False:
                continue
            text = span.record[span.column]
            start = block.find('"' + text.replace('"', escape + '"') + '"', done)
            if holds_rows is None or start < 0:
                start = start if start >= 0 else block.find(text.split("\n", 1)[0] + "\n", done)
                first = block.count("\n", 0, start) + 1
                raise _AmbiguousError(first, first + text.count("\n"))
            value = block[start : block.index("\n", start)].split(self._delimiter)[0]
            parts += [block[done:start], '"', value.replace('"', escape + '"'), '"']
            done = start + len(value)
        return "".join([*parts, block[done:]])

    def _spans_sql(self, fields: list[str]) -> str:
        """Which field, if any, has a line break between the end of a row and the start of one."""
        separator = f"\\x{{{ord(self._delimiter):x}}}"
        # In prose a space follows the comma, which keeps most real text out of Python.
        other = f"[^{separator}\\n]"
        value = f"{other}*" if self._padded else f"(?:[^ {separator}\\n]{other}*)?"
        cases = []
        for at, field in enumerate(fields):
            after, before = min(len(fields) - at - 1, _MAX_REPEAT), min(at, _MAX_REPEAT)
            end, start = f"(?:{separator}{value}){{{after}}}", f"(?:{value}{separator}){{{before}}}"
            pattern = rf"{end}\n\s*{start}{value}(?:{separator}|\n|$)"
            matches = f"contains({field}, chr(10)) AND regexp_matches({field}, '{pattern}')"
            cases.append(f"WHEN {matches} THEN {at}")
        return f"CASE {' '.join(cases)} END"

    def _parse(self, block: str, names: list[str], escape: str) -> tuple[RawBatch, list[_Span]]:
        fields, chosen = self._fields, self._chosen(names)
        selected = [f"trim({field})" if self._padded else field for field in chosen]
        # With one column, any line is a row, so nothing tells a stray quote from a real one.
        if may_span := self._finds_spans and len(fields) > 1 and '"' in block:
            selected += [
                f"{self._spans_sql(fields)} AS span",
                f"CASE WHEN span IS NOT NULL THEN [{', '.join(fields)}] END AS record",
            ]
        # DuckDB reads only from files, and decodes few encodings itself.
        with NamedTemporaryFile(suffix=".csv") as copy, sql.connect() as connection:
            size = copy.write(block.encode())
            copy.flush()
            # DuckDB scans each quarter of its buffer apart and guesses where rows start there,
            # which quoted line breaks mislead. `parallel = false` would hide unclosed quotes.
            buffer_size = 4 * (size + MAX_LINE_CHARS)
            values = connection.sql(f"""
                SELECT {", ".join(selected)}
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
        spans = []
        if may_span:
            spans = [
                _Span([value or "" for value in row["record"]], row["span"])
                for row in values.select(["span", "record"]).drop_null().to_pylist()
            ]
        return RawBatch(values.select(range(len(names))).rename_columns(names), malformed), spans


def first_rows(head: str) -> tuple[str, list[list[str]]]:
    """The separator that gives most lines the most fields, and the lines split at it."""
    lines = [line for line in head.split("\n")[:_HEADER_WITHIN_LINES] if line.strip()]
    splits = {own: [_split(line, own) for line in lines] for own in _DELIMITERS}
    if all("::" in line for line in lines):  # Its fields are not quoted, and may hold many commas.
        return "::", splits["::"]
    return max(splits.items(), key=lambda split: median(map(len, split[1])))


def _is_line_by_line(block: str, batch: RawBatch) -> bool:
    """Whether each line became a row, or was rejected for something other than its quotes."""
    counted = len(batch.values) + len(batch.malformed)
    return counted == block.count("\n") and '"' not in "".join(batch.malformed)


def _are_times(one: str, other: str) -> bool:
    """Whether both have many digits in the same layout, as two times or long ids do."""
    (layout, digits), (its_layout, its_digits) = (re.subn(r"\d", "0", own) for own in (one, other))
    same = re.sub(r"0[0.]*", "0", layout) == re.sub(r"0[0.]*", "0", its_layout)
    return same and min(digits, its_digits) >= _TELLING_CHARS


def _is_prose(value: str, own: str) -> bool:
    return value.startswith(" ") and not own.startswith(" ")


def _are_alike(one: str, other: str) -> bool:
    """Whether both are numbers, codes such as v17, or words, or else ids of one length."""
    one, other = one.strip(), other.strip()
    if len(one) == len(other) >= _TELLING_CHARS and " " not in one + other:
        return True
    kinds = (r"-?[\d.]+", r"\S*\d\S*")
    return all(bool(re.fullmatch(kind, one)) == bool(re.fullmatch(kind, other)) for kind in kinds)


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
