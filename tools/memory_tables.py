"""Tables in memory, as files that the pipeline can read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.errors import InputError
from nextwatch.storage.files import checksum, copy
from nextwatch.storage.inventory import remove_files
from nextwatch.storage.privacy import masked

_PLAYS = ("user", "video", "time", "watch_time")
_KEYS = {
    "watches": _PLAYS,
    "impressions": (*_PLAYS, "clicked", "page", "source", "score", "seed_video"),
    "searches": ("user", "time", "query"),
    "users": ("id", "updated"),
    "videos": ("id", "updated", "title", "channel", "topics", "uploaded", "duration"),
}
"""Those that a column of the same name fills."""


def is_table(value: object) -> bool:
    """pandas, Polars and Arrow all offer Arrow's stream interface."""
    return hasattr(value, "__arrow_c_stream__")


@contextmanager
def on_disk(name: str, section: Mapping[str, Any], output: Path) -> Iterator[dict[str, Any]]:
    """Gives the table's settings with a `path` in place of its `data`. The file is private.

    It is named after its contents, so that a second call with the same table finds the cache.
    """
    table = _as_arrow(name, section["data"])
    named = {key: key for key in _KEYS[name] if key in table.column_names}
    if "id" in _KEYS[name] and name[:-1] in table.column_names:
        named["id"] = name[:-1]
    if "watch_time" in named and pa.types.is_duration(table["watch_time"].type):
        named["watch_time_unit"] = "s"  # Any will do, since such a column has its own.

    with TemporaryDirectory() as scratch, masked(0o077):
        pq.write_table(table, draft := Path(scratch, name))
        file = output / ".tables" / f"{name}-table{checksum(draft)[:12]}.parquet"
        copy(draft, file)
    try:
        yield (
            named
            | {key: own for key, own in section.items() if key != "data"}
            | {"path": str(file)}
        )
    finally:
        remove_files(file.parent, [file.name])


def _as_arrow(name: str, data: Any) -> pa.Table:
    if not is_table(data):
        raise InputError(
            f"{name}: expected a pandas, Polars or Arrow table, got {type(data).__name__}"
        )
    try:
        # Polars' own stream has views of text, which Parquet cannot take.
        table = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"{name}: cannot be read as a table: {error}") from None
    return table.replace_schema_metadata(None)
