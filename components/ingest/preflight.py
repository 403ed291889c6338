"""What can be known about the input before any heavy library loads."""

import hashlib
import math
from dataclasses import dataclass

from nextwatch.components.ingest.files import list_files
from nextwatch.components.ingest.reader import check_file, read_file
from nextwatch.features.threads import in_threads
from nextwatch.schemas.config import TABLES, Config
from nextwatch.schemas.errors import InputError
from nextwatch.serving.bundle import checksum

_PEEK_ROWS = 2_000
_FILES_CHECKED = 100


@dataclass(frozen=True)
class Inputs:
    config: Config
    """Without the tables that are of no use."""
    fingerprint: str
    """Of the files' names and contents. TFX's cache would not notice that they changed."""
    signals_off: dict[str, str]
    """What the run has to do without, and why."""


def preflight(config: Config) -> Inputs:
    off = {name: "not in the config" for name in TABLES if name not in config.tables}
    digest = hashlib.sha256()
    for name, table in config.tables.items():
        files = list_files(name, table)
        # From the last, which is usually the newest. Ingest finds any fault in the others.
        for file in reversed(files[:: -math.ceil(len(files) / _FILES_CHECKED)]):
            check_file(name, table, file)
        for file, contents in zip(files, in_threads(checksum, files), strict=True):
            digest.update(f"{name} {file} {contents}".encode(errors="surrogateescape"))
        batches = (batch for file in files for batch in read_file(name, table, file, _PEEK_ROWS))
        if not any(len(batch.rows) or len(batch.rejected) for batch in batches):
            off[name] = f"no row passes {name}.where" if table.where else "no rows"
    if "watches" in off:
        raise InputError(f"{', '.join(config.watches.path)}: {off['watches']}")
    if config.impressions and not config.has_ranker:
        off["impressions"] = "neither it nor watches has a watch_time"
    if "videos" in off and config.watches.min_share:
        raise InputError(f"watches.min_share needs durations, but videos has {off['videos']}")

    usable = config.model_copy(update=dict.fromkeys(off))
    if "users" in off or "videos" in off:
        ranker = config.ranker.model_copy(update={"matches": {}})
        usable = usable.model_copy(update={"ranker": ranker})
    return Inputs(usable, digest.hexdigest(), off | _absent_columns(usable))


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
