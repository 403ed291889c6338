"""What every file format offers the reader."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import duckdb
import pyarrow as pa

READING_ERRORS = (OSError, EOFError, zlib.error, pa.ArrowException, duckdb.Error)
"""What the libraries raise for a file that is damaged or out of reach."""


class UnreadableError(Exception):
    """The file is unusable. The reader adds which file and column, and which setting helps."""

    def __init__(self, cause: str, setting: str | None = None) -> None:
        super().__init__(cause)
        self.setting = setting


@dataclass(frozen=True)
class RawBatch:
    values: pa.Table
    """The columns that were asked for, as the file stores them."""
    malformed: Sequence[str] = ()
    """The lines that could not be split into columns."""


class Source(Protocol):
    names: list[str]
    """The file's columns. There are none if it is empty."""

    def batches(self, names: list[str], rows: int) -> Iterator[RawBatch]:
        """The named columns, about `rows` rows at a time."""


def fold(name: str) -> str:
    """What is left of a column's name when case and surrounding spaces do not count."""
    return name.strip().casefold()
