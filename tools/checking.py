"""Reads all the logs as a run would, with neither Beam nor TensorFlow, and says what is there."""

from collections import Counter
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import contiguous, ints
from nextwatch.arrays.threads import in_threads
from nextwatch.evaluation.data.catalogue import require_videos
from nextwatch.features.log_store import LogStore
from nextwatch.logs.activity import EVENT_TABLES
from nextwatch.logs.ingestion import Ingestion
from nextwatch.logs.readers.files import list_files
from nextwatch.logs.readers.reader import time_unit_of
from nextwatch.schemas.columns import ColumnType
from nextwatch.schemas.config import Config
from nextwatch.schemas.summary import TableSummary
from nextwatch.schemas.tables import Table
from nextwatch.schemas.time import SECOND, to_datetime

_HEAVIEST = 3


class TableCheck(TableSummary):
    """Of the usable rows."""

    strays: int = 0
    """Those that a run without `--as-of` leaves out, since they lie beyond the others."""
    users: int | None = None
    videos: int | None = None
    first: datetime | None = None
    last: datetime | None = None
    units: dict[str, str] = {}  # noqa: RUF012
    """In which the last file's numbers are read, by its name for the column."""
    mean_watch_seconds: float | None = None
    missing: dict[str, int] = {}  # noqa: RUF012
    """Rows without a value, by the file's name for the column."""
    heaviest_users: dict[str, int] = {}  # noqa: RUF012


def check_logs(config: Config) -> dict[str, TableCheck]:
    with TemporaryDirectory() as scratch:
        ingestion, tasks = Ingestion.plan(config, Path(scratch))
        spilled, results = zip(*in_threads(lambda task: ingestion.read(*task), tasks), strict=True)
        write = partial(ingestion.write, pieces=[piece for own in spilled for piece in own])
        written = [result for own in in_threads(write, ingestion.keys) for result in own]
        tables = ingestion.finish([*results, *written]).tables
        store = LogStore(Path(scratch), config, as_of=np.iinfo(np.int64).max)
        require_videos(store)
        return dict(zip(tables, in_threads(partial(_check, store), tables), strict=True))


def _units(name: str, table: Table, file: Path) -> dict[str, str]:
    time_unit = time_unit_of(name, table, file)
    units = {c.source: time_unit if c.type is ColumnType.TIME else c.unit for c in table.wanted}
    return {source: unit for source, unit in units.items() if unit}


def _check(store: LogStore, name: str) -> TableCheck:
    check = TableCheck(**store.summary.tables[name].model_dump())
    table = store.config.tables[name]
    sources = {column.name: column.source for column in table.wanted}
    check.units = _units(name, table, list_files(name, table)[-1])
    if name == "videos":
        nulls = {source: store.catalogue.videos[own].null_count for own, source in sources.items()}
        check.missing = dict(+Counter(nulls))
    if name not in EVENT_TABLES or not check.rows:
        return check
    missing, heaviest = Counter[str](), Counter[str]()
    users, watched, ends, videos = 0, 0.0, [], pa.array([], pa.string())
    for shard in range(store.summary.shards):
        activity = store.activity(shard, name)
        if not len(events := activity.events[name]):
            continue
        counts = np.bincount(ints(events["user"]))
        users += int(np.count_nonzero(counts))
        for user in np.argsort(-counts, kind="stable")[:_HEAVIEST]:
            heaviest[activity.users["user"][int(user)].as_py()] = int(counts[user])
        check.strays += int(np.sum(ints(events["time"]) > store.summary.last_event))
        ends += pc.min_max(events["time"]).as_py().values()
        missing += Counter({source: events[own].null_count for own, source in sources.items()})
        if "video" in sources:
            videos = pa.concat_arrays([videos, contiguous(events["video"])]).unique()
        if "watch_time" in sources:
            watched += ints(events["watch_time"]).sum() / SECOND
    if "watch_time" in sources and (timed := check.rows - missing[sources["watch_time"]]):
        check.mean_watch_seconds = watched / timed
    check.users, check.videos = users, len(videos) if "video" in sources else None
    check.first, check.last = to_datetime(min(ends)), to_datetime(max(ends))
    check.missing = dict(missing)
    check.heaviest_users = dict((heaviest + Counter(check.heavy_users)).most_common(_HEAVIEST))
    return check
