"""Reads a user's file into the columns that the config asks for.

Every row that is not empty ends up in one of three places: kept, rejected with a reason, or
counted as filtered. What makes the whole file unusable is an `InputError`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.errors import InputError, StorageError
from nextwatch.logs.readers import values
from nextwatch.logs.readers.files import partition_values
from nextwatch.logs.readers.formats import open_source
from nextwatch.logs.readers.quantities import DurationReader, NumberReader
from nextwatch.logs.readers.raw import READING_ERRORS, UnreadableError, fold
from nextwatch.logs.readers.times import TimeReader
from nextwatch.logs.readers.values import Converted
from nextwatch.logs.readers.vectors import holds_vectors, to_vectors
from nextwatch.schemas.columns import Column, ColumnType, arrow_schema
from nextwatch.schemas.tables import DescriptionTable, Table
from nextwatch.schemas.time import DAY
from nextwatch.storage.files import is_remote

REJECTED_SCHEMA = pa.schema(dict.fromkeys(("file", "column", "reason", "row"), pa.string()))

MAX_WATCH_TIME = 7 * DAY
# Lengths are never summed, and may be microseconds that are taken for seconds.
MAX_VIDEO_LENGTH = 10**18

_MISSING = "missing value"
_MALFORMED = "malformed line"
_ATTRIBUTE_KEYS = ("categorical", "multi_valued", "numeric", "topics")
_MAX_SHOWN_CHARS = 1_000
_SAMPLE_ROWS = 2_000
_MIN_TELLING_ROWS = 10
_LIKELY_FIXES = {
    "not a time": "time_format",
    "time out of range": "time_unit",
    "not a number": None,
    "not a duration": None,
    "not true or false": None,
    _MALFORMED: None,
}


@dataclass(frozen=True)
class Parsed:
    rows: pa.Table
    """The usable rows, with the columns that the table says to read."""
    rejected: pa.Table
    """The unusable ones, with `REJECTED_SCHEMA`."""
    filtered: int
    """How many rows `where` dropped."""
    rejected_ids: pa.Array
    """The user or video of each rejected row, or null."""
    excluded: pa.Table | None = None
    """Of `users` and `videos`, the keys of those rows, since they overrule older ones."""


def read_file(name: str, table: Table, file: Path, batch_rows: int = 500_000) -> Iterator[Parsed]:
    """Streams one file of the table that the config calls `name`."""
    return _FileReader(name, table, file).read(batch_rows)


def check_file(name: str, table: Table, file: Path) -> None:
    """Raises what `read_file` would raise at the start of the file, or if nothing there parses."""
    _FileReader(name, table, file).check()


def time_unit_of(name: str, table: Table, file: Path) -> str | None:
    """The unit in which the file's times are read, if they are numbers."""
    return _FileReader(name, table, file).time_unit()


class _FileReader:
    def __init__(self, name: str, table: Table, file: Path) -> None:
        self._name, self._table, self._file = name, table, file
        self._converters = {column: _converter(column, table) for column in table.read}
        self._keys = dict.fromkeys(table.where, "where") | {
            column.source: column.key for column in table.read
        }

    def read(self, batch_rows: int) -> Iterator[Parsed]:
        partition = partition_values(self._file)
        with self._explained():
            wanted = set(map(fold, self._keys)) - set(map(fold, partition))
            source = open_source(self._file, self._table, wanted)
            if source is None or not source.names:
                return
            found = {column: self._find(column, source.names, partition) for column in self._keys}
            stored = [name for name in dict.fromkeys(found.values()) if name in source.names]
            for batch in source.batches(stored or source.names[:1], batch_rows):
                raw = {
                    column: batch.values[name]
                    if name in stored
                    else pa.repeat(pa.scalar(partition[name], pa.string()), len(batch.values))
                    for column, name in found.items()
                }
                malformed = batch.malformed
                for start in range(0, len(batch.values) or len(malformed[:1]), batch_rows):
                    yield self._convert(pa.table(raw).slice(start, batch_rows), malformed)
                    malformed = ()

    def check(self) -> None:
        sample = next(self.read(_SAMPLE_ROWS), None)
        if sample is None or len(sample.rows):
            return
        rejected = sample.rejected.to_pylist()
        for reason, setting in _LIKELY_FIXES.items():
            alike = [row for row in rejected if row["reason"] == reason]
            if len(alike) >= max(_MIN_TELLING_ROWS, sample.filtered):
                cause = f"none of the first rows is usable ({reason}), such as {alike[0]['row']}"
                raise self._error(cause, alike[0]["column"], setting)

    def time_unit(self) -> str | None:
        next(self.read(_SAMPLE_ROWS), None)
        readers = (own for own in self._converters.values() if isinstance(own, TimeReader))
        return next((own.unit for own in readers), None)

    def _find(self, column: str, names: list[str], partition: dict[str, str | None]) -> str:
        """What the file, or else one of its folders, calls the column."""
        for among in (names, list(partition)):
            alike = [name for name in among if fold(name) == fold(column)]
            alike = [name for name in alike if name == column] or alike
            if len(alike) == 1:
                return alike[0]
            if alike:
                raise self._error(f"{len(alike)} columns have this name", column)
        known = [name.strip()[:80] for name in (*names, *partition)]
        cause = f"not found among {', '.join(map(repr, known))}"
        if nearest := get_close_matches(column, known, n=1):
            raise self._error(f"{cause}; did you mean {nearest[0]!r}?", column)
        raise self._error(
            f"{cause}. If a text file has no header or an unusual separator, "
            f"set {self._name}.columns or {self._name}.delimiter",
            column,
        )

    def _convert(self, raw: pa.Table, malformed: Sequence[str]) -> Parsed:
        total, failing = len(raw), [raw[:0]]
        for source, allowed in self._table.where.items():
            with self._explained(source):
                passes = values.matches(values.to_plain(raw[source]), allowed)
            if isinstance(self._table, DescriptionTable):
                failing.append(raw.filter(pc.invert(passes)))
            raw = raw.filter(passes)

        columns = []
        rejected = [self._rejected("", _MALFORMED, pa.array(malformed, pa.string()))]
        usable, ids = pa.repeat(True, len(raw)), [pa.nulls(len(malformed), pa.string())]
        for column, convert in self._converters.items():
            with self._explained(column.source):
                stored = values.to_plain(raw[column.source])
                if column.key in _ATTRIBUTE_KEYS and holds_vectors(stored):
                    raise UnreadableError("it holds vectors, which only videos.embedding takes")
                converted = convert(stored)
            columns.append(converted.values)
            missing = {_MISSING: converted.values.is_null()} if column.required else {}
            for reason, mask in (converted.faults | missing).items():
                # A row is rejected once, for its first fault.
                if mask.true_count and (new := pc.and_(usable, mask.fill_null(False))).true_count:
                    rejected.append(self._rejected(column.source, reason, _show(raw.filter(new))))
                    ids.append(columns[0].filter(new))
                    usable = pc.and_not(usable, new)
        rows = pa.table(columns, schema=arrow_schema(self._table.read))
        rows = rows.filter(usable) if usable.false_count else rows
        return Parsed(
            rows,
            pa.concat_tables(rejected),
            total - len(raw),
            pa.concat_arrays(ids),
            self._keys_of(failing),
        )

    def _keys_of(self, parts: list[pa.Table]) -> pa.Table | None:
        if not isinstance(self._table, DescriptionTable):
            return None
        raw, columns = pa.concat_tables(parts), []
        for column in self._table.key:
            with self._explained(column.source):
                columns.append(self._converters[column](values.to_plain(raw[column.source])).values)
        keys = pa.table(columns, schema=arrow_schema(self._table.key))
        return keys.filter(keys[0].is_valid())

    def _rejected(self, column: str, reason: str, rows: pa.Array) -> pa.Table:
        constants = [pa.repeat(text, len(rows)) for text in (str(self._file), column, reason)]
        shortened = pc.utf8_slice_codeunits(rows, 0, _MAX_SHOWN_CHARS)
        return pa.table([*constants, shortened], schema=REJECTED_SCHEMA)

    @contextmanager
    def _explained(self, column: str | None = None) -> Iterator[None]:
        """Turns the libraries' failures into ones that say where to look."""
        try:
            yield
        except UnreadableError as error:
            raise self._error(str(error), column, error.setting) from None
        except UnicodeError:
            cause = f"it is not {self._table.encoding} text"
            raise self._error(cause, column, "encoding (such as cp1252 or utf-16)") from None
        except READING_ERRORS as error:
            if is_remote(self._file) and isinstance(error, OSError):
                raise StorageError(f"{self._file}: cannot be reached: {error}") from None
            raise self._error(f"cannot be read: {str(error).splitlines()[0]}", column) from None

    def _error(self, cause: str, column: str | None, setting: str | None = None) -> InputError:
        place = f", column {column!r} ({self._name}.{self._keys[column]})" if column else ""
        advice = f"; set {self._name}.{setting}" if setting else ""
        return InputError(f"{self._file}{place}: {cause}{advice}")


def _converter(column: Column, table: Table) -> Callable[[pa.Array], Converted]:
    match column.type:
        case ColumnType.TEXT:
            return values.to_ids if column.required else values.to_texts
        case ColumnType.LIST:
            return partial(values.to_lists, separator=getattr(table, "list_separator", None))
        case ColumnType.FLAG:
            return values.to_flags
        case ColumnType.VECTOR:
            return to_vectors
        case ColumnType.NUMBER:
            return NumberReader(table.decimal)
        case ColumnType.TIME:
            return TimeReader(column.unit, getattr(table, "time_format", None), table.decimal)
        case ColumnType.DURATION:
            limit = MAX_WATCH_TIME if column.name == "watch_time" else MAX_VIDEO_LENGTH
            return DurationReader(column.unit or "s", limit, table.decimal)


def _show(raw: pa.Table) -> pa.Array:
    """Each row as "user=7, ts=soon"."""
    fields = []
    for name, column in zip(raw.column_names, map(values.to_plain, raw.columns), strict=True):
        if pa.types.is_nested(column.type):
            column = pc.binary_join(values.to_lists(column, None).values, "|")
        elif pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp(column.type.unit))
        fields.append(
            pc.binary_join_element_wise(name, column.cast(pa.string()).fill_null(""), "=")
        )
    return pc.binary_join_element_wise(*fields, ", ")
