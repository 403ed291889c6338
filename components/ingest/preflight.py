"""What can be known about the input before any heavy library loads."""

import math
import os
from pathlib import Path

from nextwatch.components.ingest.files import input_files
from nextwatch.components.ingest.reader import check_file, read_file
from nextwatch.features.threads import in_threads
from nextwatch.schemas.config import TABLES, Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.inputs import InputFile, Inputs
from nextwatch.schemas.storage import checksum

_PEEK_ROWS = 2_000
_FILES_CHECKED = 100


def preflight(config: Config, as_of: str = "") -> Inputs:
    listed, empty = list[InputFile](), {}
    for name, files in input_files(config, as_of).items():
        table = config.tables[name]
        # From the last, which is usually the newest. Ingest finds any fault in the others.
        for file in reversed(files[:: -math.ceil(len(files) / _FILES_CHECKED)]):
            check_file(name, table, file)
        for file, contents in zip(files, in_threads(_checksum, files), strict=True):
            listed.append(
                InputFile(
                    table=name,
                    path=os.fsencode(str(file)).decode(errors="replace"),
                    checksum=contents,
                )
            )
        batches = (batch for file in files for batch in read_file(name, table, file, _PEEK_ROWS))
        if not any(len(batch.rows) or len(batch.rejected) for batch in batches):
            empty[name] = f"no row passes {name}.where" if table.where else "no rows"
    if "watches" in empty:
        raise InputError(f"{', '.join(config.watches.path)}: {empty['watches']}")
    if "videos" in empty and config.watches.min_share:
        raise InputError(f"watches.min_share needs durations, but videos has {empty['videos']}")
    return usable(config, empty).model_copy(update={"files": listed})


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
    try:
        return checksum(file)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror or error}") from None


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
