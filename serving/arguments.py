"""A caller's values, spelled and typed as the logs would have them."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from nextwatch.errors import InputError
from nextwatch.schemas.columns import Column, ColumnType
from nextwatch.schemas.text import utf8

Id = str | int


def as_id(given: Any, argument: str) -> str:
    """As in the logs, the numbers 7 and 7.0 are the id "7"."""
    if isinstance(given, float) and given.is_integer() and abs(given) < 2**53:
        return str(int(given))
    if given is None or isinstance(given, float | bytes):
        raise InputError(f"{argument}: expected text or a whole number, got {given!r}")
    return utf8(str(given), argument)


def listed(given: Iterable[Any] | None, argument: str) -> list[Any]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable | None):
        raise InputError(f"{argument}: expected a list, got {given!r}")
    return [] if given is None else list(given)


def id_list(given: Iterable[Id] | None, argument: str) -> list[str]:
    ids = listed(given, argument)
    return [own if type(own) is str and own.isascii() else as_id(own, argument) for own in ids]


def named(given: Mapping[str, Any], columns: list[Column], argument: str) -> dict[str, pa.Array]:
    """Values by the user's column names, as one-row columns under our names."""
    known = {source: known_column(source, columns, argument) for source in given}
    return {column.name: typed(given[source], column, argument) for source, column in known.items()}


def known_column(source: str, columns: list[Column], argument: str) -> Column:
    by_source = {column.source: column for column in columns}
    if source not in by_source:
        known = ", ".join(by_source) or "none"
        raise InputError(f"{argument}: no column {source!r} was trained on; known: {known}")
    return by_source[source]


def typed(value: Any, column: Column, argument: str) -> pa.Array:
    """One row."""
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, str):
            utf8(item, f"{argument}: {column.source}")
    try:
        return pa.array([_as_logged(value, column.type)], column.type.arrow)
    except (TypeError, ValueError, OverflowError, pa.ArrowException):
        expected = "a number" if column.type is ColumnType.NUMBER else "text"
        raise InputError(
            f"{argument}: expected {expected} for {column.source!r}, got {value!r}"
        ) from None


def _as_logged(value: Any, type: ColumnType) -> Any:
    """Empty text is a missing value."""
    if value is None or value == "":
        return None
    if type is ColumnType.NUMBER:
        return float(value)
    if type is ColumnType.LIST:
        items = value if isinstance(value, list | tuple) else [value]
        return [_as_logged(item, ColumnType.TEXT) for item in items if item not in (None, "")]
    # Arrow spells it, as it did for the logs: true, and 7 for 7.0.
    return pa.scalar(value).cast(pa.string()).as_py()
