"""Chooses records, and turns them into plain values."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import ints
from nextwatch.components.examples.layout import SCHEMA_FILE, read_schema, split_folder
from nextwatch.components.examples.tfrecords import decoded
from nextwatch.errors import InputError
from nextwatch.storage.files import children, is_file, storage_errors, to_path

Record = dict[str, Any]
_NOT_RECORDS = (".json", ".pbtxt", ".txt")
LEADING = ("user", "label", "video", "clicked", "watch_time", "weight", "example_age", "history")


@dataclass(frozen=True)
class Selection:
    files: Sequence[Path]
    user: str | None = None
    limit: int = 0
    """0 is all."""

    @cached_property
    def list_features(self) -> set[str]:
        """Those that are lists even when they hold one value, by the schema beside the split."""
        folders = {file.absolute().parent.parent for file in self.files}
        schemas = [read_schema(own) for own in folders if is_file(own / SCHEMA_FILE)]
        return {f.name for schema in schemas for f in schema.feature if not f.HasField("shape")}

    def tables(self) -> Iterator[pa.Table]:
        """Every column is a list column."""
        left = self.limit or math.inf
        for file in self.files:
            for table in decoded(file, self._users_bytes(file)):
                table = table if self.user is None else _of_user(table, self.user)
                if len(table) >= left:
                    yield table.slice(0, left)
                    return
                left -= len(table)
                yield from [table] if len(table) else []

    def _users_bytes(self, file: Path) -> bytes:
        """Looking for them first spares decoding nearly every other record."""
        if self.user is None:
            return b""
        first = next(decoded(file), pa.table({}))
        is_text = "user" in first.column_names and as_text(first["user"]) is not None
        return self.user.encode(errors="surrogateescape") if is_text else b""

    def records(self) -> Iterator[Record]:
        for table in self.tables():
            yield from self.records_of(table)

    def records_of(self, table: pa.Table) -> Iterator[Record]:
        columns = {name: _plain_lists(table[name]) for name in in_order(table.column_names)}
        for row in zip(*columns.values(), strict=True):
            yield {
                name: values[0] if len(values) == 1 and name not in self.list_features else values
                for name, values in zip(columns, row, strict=True)
                if values is not None
            }


def files_at(sources: Sequence[str], split: str) -> list[Path]:
    """Each is a file, a folder of them, or a TFX Examples artifact."""
    files = []
    for source in map(to_path, sources):
        with storage_errors(source):
            inside = children(split_folder(source, split)) or children(source)
            inside = [f for f in inside if f.name[0] not in "._" and f.suffix not in _NOT_RECORDS]
            found = [source] if is_file(source) else [own for own in inside if is_file(own)]
        if not found:
            raise InputError(f"{source}: no such file, and no folder with files in it")
        files += found
    return files


def in_order(names: Sequence[str]) -> list[str]:
    return [*(name for name in LEADING if name in names), *sorted(set(names) - set(LEADING))]


def as_text(lists: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """None unless they hold bytes that are all UTF-8."""
    if lists.type != pa.large_list(pa.large_binary()):
        return None
    try:
        return lists.cast(pa.large_list(pa.string()))
    except pa.ArrowInvalid:
        return None


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        # Through float32's own spelling, so that 0.1 is not shown as 0.10000000149.
        return float(str(np.float32(value))) if math.isfinite(value) else None
    return [plain(item) for item in value] if isinstance(value, list) else value


def _plain_lists(lists: pa.ChunkedArray) -> list[Any]:
    text = as_text(lists)
    return list(plain(lists.to_pylist()) if text is None else text.to_pylist())


def _of_user(table: pa.Table, user: str) -> pa.Table:
    if "user" not in table.column_names or pa.types.is_null(table["user"].type):
        return table.slice(0, 0)
    ids = pc.list_flatten(table["user"])
    ids = ids if pa.types.is_large_binary(ids.type) else ids.cast(pa.string())
    same = pc.equal(ids.cast(pa.large_binary()), user.encode(errors="surrogateescape"))
    return table.take(np.unique(ints(pc.list_parent_indices(table["user"]).filter(same))))
