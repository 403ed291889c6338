"""The input files that have been read, so that an update can tell which are news."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Ints, ints
from nextwatch.logs.readers.files import partition_values, readable
from nextwatch.logs.strays import by_hour
from nextwatch.schemas.tables import DescriptionTable
from nextwatch.schemas.time import HOUR
from nextwatch.storage.files import checksum, is_remote
from nextwatch.storage.parquet import read_parquet, write_parquet

SEEN_FILE = "files.parquet"
_SPANS = ("first", "last", "rows")
_SCHEMA = pa.schema(
    dict.fromkeys(("table", "path", "stamp", "contents"), pa.string())
    | dict.fromkeys(_SPANS, pa.list_(pa.int64()))
)


@dataclass(frozen=True)
class SeenFile:
    table: str
    path: str
    stamp: str
    """Tells without reading the file that it has not changed."""
    contents: str = ""
    """A digest that is the same wherever the file is moved."""
    spans: Ints = field(default_factory=lambda: np.empty((0, len(_SPANS)), np.int64), compare=False)
    """[hours, 3], the first and last time and the number of the events in each hour."""

    @classmethod
    def glanced(cls, table: str, file: Path) -> "SeenFile":
        with readable(file):
            if is_remote(file):
                return cls(table, cls.path_of(file), checksum(file))
            found = file.stat()
        return cls(table, cls.path_of(file), f"{found.st_size} {found.st_mtime_ns}")

    @staticmethod
    def path_of(file: Path) -> str:
        return os.fsencode(str(file if is_remote(file) else file.absolute())).decode(
            errors="replace"
        )

    def digested(self, file: Path) -> "SeenFile":
        with readable(file):
            tag = self.stamp if is_remote(file) else checksum(file)
        return replace(self, contents=_digest(f"{tag} {partition_values(file)}"))

    def with_events(self, events: pa.Table) -> "SeenFile":
        spans = by_hour(ints(events["time"]))
        return replace(self, spans=np.vstack([self.spans, np.transpose([*map(ints, spans)])]))

    @property
    def hours(self) -> Ints:
        return self.spans[:, 0] // HOUR

    @property
    def by_hour(self) -> pa.Table:
        return pa.table(dict(zip(_SPANS, self.spans.T, strict=True)))

    @property
    def rows(self) -> int:
        return int(self.spans[:, 2].sum())


def described(name: str, table: DescriptionTable, files: Iterable[Path]) -> list[SeenFile]:
    """`users` and `videos` are read whole, whenever a file or a setting of theirs changes."""
    settings = _digest(table.model_dump_json(exclude={"path"}))
    return [replace(SeenFile.glanced(name, file), contents=settings) for file in files]


def write_seen(files: Iterable[SeenFile], logs: Path) -> None:
    rows = [
        vars(own) | dict(zip(_SPANS, own.spans.T, strict=True))
        for own in sorted(files, key=lambda own: (own.table, own.path))
    ]
    write_parquet(pa.Table.from_pylist(rows, _SCHEMA), logs / SEEN_FILE)


def read_seen(file: Path) -> list[SeenFile]:
    seen = []
    for row in read_parquet(file).to_pylist():
        spans = np.array([row.pop(name) for name in _SPANS], np.int64).T
        seen.append(SeenFile(**row, spans=spans))
    return seen


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
