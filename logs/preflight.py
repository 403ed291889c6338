"""What can be known about the input before any heavy library loads."""

import math
import os
from pathlib import Path

from nextwatch.arrays.threads import in_threads
from nextwatch.errors import InputError
from nextwatch.logs.activity import EARLIER
from nextwatch.logs.readers.dated import snapshot_of
from nextwatch.logs.readers.files import input_files, readable, table_of
from nextwatch.logs.readers.reader import Parsed, check_file, read_file
from nextwatch.schemas.config import Config
from nextwatch.schemas.inputs import InputFile, Inputs
from nextwatch.schemas.settings import TABLES
from nextwatch.schemas.tables import DescriptionTable
from nextwatch.storage.files import checksum
from nextwatch.storage.privacy import umask_for

_PEEK_ROWS = 2_000
_FILES_CHECKED = 100


def preflight(config: Config, as_of: str = "") -> Inputs:
    listed, empty, inputs = list[InputFile](), {}, input_files(config, as_of)
    for key, files in inputs.items():
        name, table = table_of(key, config)
        is_snapshots = (
            isinstance(table, DescriptionTable) and len({snapshot_of(own)[1] for own in files}) > 1
        )
        # From the last, which is usually the newest. Ingest finds any fault in the others.
        step = len(files) if is_snapshots else math.ceil(len(files) / _FILES_CHECKED)
        for file in reversed(files[::-step]):
            check_file(name, table, file)
        for file, contents in zip(files, in_threads(_checksum, files), strict=True):
            listed.append(
                InputFile(
                    table=name,
                    path=os.fsencode(str(file)).decode(errors="replace"),
                    checksum=contents,
                )
            )
        batches = (own for file in files[::-1] for own in read_file(name, table, file, _PEEK_ROWS))
        if key != EARLIER and not any(_says_something(name, batch) for batch in batches):
            empty[name] = f"no row passes {name}.where" if table.where else "no rows"
    if "watches" in empty:
        raise InputError(f"{', '.join(config.watches.path)}: {empty['watches']}")
    if "videos" in empty and config.watches.min_share:
        raise InputError(f"watches.min_share needs durations, but videos has {empty['videos']}")
    if "videos" in empty and config.videos and config.videos.partial is not True:
        raise InputError(
            f"{', '.join(config.videos.path)}: no rows, so no video could be offered. If it is "
            "meant to list only some videos, set videos.partial to true"
        )
    of_users = [file for key, files in inputs.items() if key != "videos" for file in files]
    umask = umask_for(of_users, config.output) if config.private else 0
    return usable(config, empty).model_copy(update={"files": listed, "umask": umask})


def _says_something(name: str, batch: Parsed) -> bool:
    """A row of `videos` that fails `where` does: it takes its video down."""
    return bool(batch.rows or batch.rejected or (name == "videos" and batch.excluded))


def usable(config: Config, empty: dict[str, str]) -> Inputs:
    """Switches off the tables that are of no use. `empty` has the reason for each empty one."""
    off = {name: "not in the config" for name in TABLES if name not in config.tables} | empty
    if config.impressions and not config.has_ranker:
        off["impressions"] = "neither it nor watches has a watch_time"
    config = config.model_copy(update=dict.fromkeys(off))
    if "users" in off or "videos" in off:
        ranker = config.ranker.model_copy(update={"matches": {}})
        config = config.model_copy(update={"ranker": ranker})
    return Inputs(config=config, empty_tables=[*empty], signals_off=off | _absent_columns(config))


def _checksum(file: Path) -> str:
    with readable(file):
        return checksum(file)


def _absent_columns(config: Config) -> dict[str, str]:
    """The optional columns that would have given the ranker a feature."""
    optional = {
        "videos": ["channel", "topics", "uploaded", "duration"],
        "impressions": ["source", "score", "seed_video"],
    }
    return {
        f"{name}.{key}": "not in the config"
        for name, keys in optional.items()
        for key in keys
        if config.has_ranker and name in config.tables and not getattr(config.tables[name], key)
    }
