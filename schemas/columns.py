"""The columns of the logs under our names, whatever the user's files call them."""

import re
import zlib
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow as pa

VECTOR_ITEM = np.dtype("<f2")


class ColumnType(Enum):
    TEXT = auto()
    """An id, a category or free text, exactly as written. Never empty: that is null."""
    LIST = auto()
    """Several texts, none of them null or empty."""
    NUMBER = auto()
    """Finite, or null."""
    FLAG = auto()
    TIME = auto()
    """Microseconds since 1970, in UTC."""
    DURATION = auto()
    """Microseconds, never negative."""
    VECTOR = auto()
    """The bytes of some `VECTOR_ITEM`s, scaled to a length of 1."""

    @property
    def arrow(self) -> pa.DataType:
        return {
            ColumnType.TEXT: pa.string(),
            ColumnType.LIST: pa.list_(pa.string()),
            ColumnType.NUMBER: pa.float64(),
            ColumnType.FLAG: pa.bool_(),
            ColumnType.TIME: pa.int64(),
            ColumnType.DURATION: pa.int64(),
            ColumnType.VECTOR: pa.large_binary(),
        }[self]


@dataclass(frozen=True)
class Column:
    """One column that the config asks for."""

    name: str
    """What we call it."""
    source: str
    """What the user's file calls it."""
    key: str
    """The key of its table's config that names it."""
    type: ColumnType
    required: bool = False
    """Whether a row is unusable without a value."""
    unit: str | None = None
    """The unit of a time or duration that is stored as a number."""


def arrow_schema(columns: list[Column]) -> pa.Schema:
    return pa.schema({column.name: column.type.arrow for column in columns})


def words_in(name: str) -> list[str]:
    """Of a name such as "play_ms", "secondsWatched" or "USER ID", in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def attribute_name(owner: str, source: str) -> str:
    """Our name for a column that the user chose, such as "user__region".

    No built-in name has the double underscore. TensorFlow takes few characters in a name, so a
    checksum keeps apart the columns that differ only in the others.
    """
    plain = re.sub(r"[^a-z0-9_]", "_", source.lower())
    suffix = "" if plain == source.lower() else f"_{zlib.crc32(source.encode()):08x}"
    return f"{owner}__{plain}{suffix}"
