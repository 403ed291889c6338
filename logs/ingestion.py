"""The tasks that read every file and write each user's events together, for any runner."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from nextwatch.arrays.columns import ints
from nextwatch.arrays.threads import ahead, in_threads
from nextwatch.arrays.totals import Merger
from nextwatch.errors import InputError
from nextwatch.logs.activity import EARLIER, EVENT_TABLES, Activity, once_each, shard_folder
from nextwatch.logs.catalogue import Catalogue
from nextwatch.logs.forgotten import NOBODY, Forgotten
from nextwatch.logs.heavy_users import newest_events
from nextwatch.logs.readers.files import input_files, list_files, table_of
from nextwatch.logs.readers.reader import Parsed
from nextwatch.logs.seen_files import SeenFile, described, write_seen
from nextwatch.logs.shuffle import spill, unspill
from nextwatch.logs.snapshots import (
    Latest,
    since_full_snapshot,
    versions,
    versions_schema,
)
from nextwatch.logs.strays import by_hour, last_event
from nextwatch.logs.tally import (
    LEFT_OUT_FILE,
    Tally,
    counted_batches,
    left_out_rows,
    refuse_many_rejected,
    table_summary,
)
from nextwatch.progress import report_progress
from nextwatch.schemas.config import Config
from nextwatch.schemas.settings import IngestSettings
from nextwatch.schemas.summary import LogsSummary
from nextwatch.schemas.tables import DescriptionTable
from nextwatch.schemas.time import to_moment
from nextwatch.storage.files import remove_tree
from nextwatch.storage.parquet import write_parquet

REJECTED_FOLDER = "rejected"

_SPILL_FOLDER = "spill"
_COMPRESSED_BYTES_PER_SHARD = 8 << 20
_TEXT_COMPRESSION = 4
_FEWEST_SHARDS = 4
_ROWS_PER_SPILL = 500_000
_CATALOGUE = -1
"""The key under which the videos, which belong to no user's shard, are shuffled."""

Piece = tuple[str, str]
"""A table's name, and a spilled file of its rows."""
Task = tuple[str, int, list[Path]]
"""A table's name, a number, and some of its files."""


@dataclass(frozen=True)
class Ingestion:
    """Every task is `read`, then each key gets a `write` from all the pieces, then `finish`."""

    config: IngestSettings
    folder: Path
    shards: int
    steps: int
    as_of: int | None
    skipped: dict[str, int]
    """By table, the rows of the snapshots that a later one replaces."""
    descriptions: list[SeenFile]
    """The files of `users` and `videos`."""
    forgotten: Forgotten

    @classmethod
    def plan(
        cls,
        config: IngestSettings,
        folder: Path,
        as_of: str = "",
        only: str = "",
        forgotten: Forgotten = NOBODY,
    ) -> tuple["Ingestion", list[Task]]:
        """For all the tables, or `only` one."""
        files = (
            {only: list_files(only, config.tables[only])} if only else input_files(config, as_of)
        )
        skipped, shards, descriptions = {}, config.shards, []
        for name, table in config.tables.items():
            if name in files and isinstance(table, DescriptionTable):
                descriptions += described(name, table, files[name])
                files[name], skipped[name] = since_full_snapshot(name, table, files[name])
        shards = _shard_count(files.values(), config.sample) if shards == "auto" else shards
        # A task reads several files, so that small ones do not each cost a piece of every shard.
        tasks = [
            (name, task, paths[task::shards])
            for name, paths in files.items()
            for task in range(min(shards, len(paths)))
        ]
        end = to_moment(as_of) if as_of else None
        steps = len(tasks) + shards
        return cls(config, folder, shards, steps, end, skipped, descriptions, forgotten), tasks

    @property
    def keys(self) -> range:
        return range(_CATALOGUE, self.shards)

    def read(
        self, name: str, task: int, files: list[Path]
    ) -> tuple[list[Piece], Tally | InputError]:
        tally, pieces = Tally(table_of(name, self.config)[0]), []
        try:
            for number, rows in enumerate(ahead(self._usable_rows(name, task, files, tally))):
                file = self.folder / _SPILL_FOLDER / f"{name}-{task}-{number}.arrow"
                spill(rows, 1 if name == "videos" else self.shards, file)
                pieces.append((name, str(file)))
        except InputError as error:
            # As data, because a cluster would retry an exception and then bury its message.
            return [], error
        report_progress(advance=1, total=self.steps)
        return pieces, tally

    def _usable_rows(
        self, name: str, task: int, files: list[Path], tally: Tally
    ) -> Iterator[pa.Table]:
        waiting = list[pa.Table]()
        batches = (
            (file, batch)
            for file in files
            for batch in counted_batches(name, self.config, file, self.forgotten, tally)
        )
        for number, (file, parsed) in enumerate(batches):
            if len(parsed.rejected):
                rejected = self.folder / REJECTED_FOLDER / f"{name}-{task}-{number}.parquet"
                write_parquet(parsed.rejected, rejected)
            if len(rows := self._wanted(name, file, parsed, tally)):
                waiting.append(rows)
            if sum(map(len, waiting)) >= _ROWS_PER_SPILL:
                yield pa.concat_tables(waiting)
                waiting = []
        if waiting:
            yield pa.concat_tables(waiting)

    def _wanted(self, name: str, file: Path, parsed: Parsed, tally: Tally) -> pa.Table:
        rows = parsed.rows
        if parsed.excluded is not None:
            return versions(parsed, file)
        sampled = len(rows)
        if self.as_of is not None and (late := ints(rows["time"]) >= self.as_of).any():
            rows = rows.filter(~late)
        tally.outside += sampled if name == EARLIER else sampled - len(rows)
        return once_each([rows]) if name == EARLIER else rows

    def write(self, key: int, pieces: Sequence[Piece]) -> list[Tally | int]:
        """Tallies of what was kept, and the number of users."""
        if key == _CATALOGUE:
            catalogue, tally = self.catalogue(pieces)
            catalogue.write(self.folder)
            return [tally]

        tallies = {name: Tally(name) for name in self.config.tables if name != "videos"}
        activity = Activity.from_logs(self._shard(key, pieces, tallies))
        activity.write(shard_folder(self.folder, key))
        for name in tallies.keys() & EVENT_TABLES:
            times = ints(activity.events[name]["time"])
            tallies[name].kept, tallies[name].hours = len(times), by_hour(times)
        report_progress(advance=1, total=self.steps)
        return [*tallies.values(), int(activity.is_present.sum())]

    def _shard(
        self, shard: int, pieces: Sequence[Piece], tallies: dict[str, Tally]
    ) -> dict[str, pa.Table]:
        bare, earlier, tables = self.config.watches.bare.arrow_schema, Merger(once_each), {}
        earlier.add(bare.empty_table())
        for batch in _batches(pieces, EARLIER, shard):
            earlier.add(pa.table(batch))

        def leave_out(name: str, events: pa.Table) -> None:
            tallies[name].leave_out(events)
            if name == "watches":
                earlier.add(once_each([events.select(bare.names)]))

        for name, tally in tallies.items():
            table, batches = self.config.tables[name], _batches(pieces, name, shard)
            if isinstance(table, DescriptionTable):
                tables[name] = _latest(batches, table, tally).rows
            else:
                most, dropped = self.config.max_user_events, partial(leave_out, name)
                tables[name] = newest_events(batches, table.arrow_schema, most, dropped)
        tables[EARLIER] = earlier.result()
        return {name: own.combine_chunks() for name, own in tables.items()}

    def catalogue(self, pieces: Sequence[Piece]) -> tuple[Catalogue, Tally]:
        tally = Tally("videos")
        if not (videos := self.config.videos):
            return Catalogue(pa.schema({"video": pa.string()}).empty_table()), tally
        latest = _latest(_batches(pieces, "videos", 0), videos, tally)
        return Catalogue(latest.rows, latest.removed, complete=videos.partial is not True), tally

    def finish(self, results: Sequence[Tally | InputError | int]) -> LogsSummary:
        """`results` are those of all the reads and writes."""
        remove_tree(self.folder / _SPILL_FOLDER)
        if errors := sorted(str(result) for result in results if isinstance(result, InputError)):
            raise InputError(errors[0])
        tallies = [result for result in results if isinstance(result, Tally)]
        tallies += [Tally(name, read=n, superseded=n) for name, n in self.skipped.items()]
        last = last_event(t.hours for t in tallies if t.hours is not None and t.table != "searches")
        start = self.config.split.start(last + 1 if self.as_of is None else self.as_of)
        summary = LogsSummary(
            shards=self.shards,
            users=sum(result for result in results if isinstance(result, int)),
            tables={
                name: table_summary([tally for tally in tallies if tally.table == name], start)
                for name in self.config.tables
            },
            last_event=last,
            has_earlier=True,
            forgotten=len(self.forgotten),
        )
        write_seen([*self.descriptions, *(own for t in tallies for own in t.files)], self.folder)
        write_parquet(left_out_rows(tallies), self.folder / LEFT_OUT_FILE)
        summary.write(self.folder)
        return summary


def read_catalogue(config: Config) -> Catalogue:
    """As `videos` is now, without reading any other table."""
    with _read_alone(config, "videos") as (ingestion, pieces):
        return ingestion.catalogue(pieces)[0]


def read_users(config: Config, forgotten: Forgotten) -> pa.Table:
    """The same for `users`."""
    assert config.users
    with _read_alone(config, "users", forgotten) as (ingestion, pieces):
        shards = (_batches(pieces, "users", shard) for shard in range(ingestion.shards))
        return _latest(chain.from_iterable(shards), config.users, Tally("users")).rows


@contextmanager
def _read_alone(
    config: Config, name: str, forgotten: Forgotten = NOBODY
) -> Iterator[tuple[Ingestion, list[Piece]]]:
    with TemporaryDirectory() as scratch:
        ingestion, tasks = Ingestion.plan(config, Path(scratch), only=name, forgotten=forgotten)
        pieces, tallies = list[Piece](), []
        for own, result in in_threads(lambda task: ingestion.read(*task), tasks):
            if isinstance(result, InputError):
                raise result
            pieces += own
            tallies.append(result)
        refuse_many_rejected({name: table_summary(tallies, None)}, config)
        yield ingestion, pieces


def _batches(pieces: Sequence[Piece], name: str, shard: int) -> Iterator[pa.RecordBatch]:
    return unspill([file for table, file in pieces if table == name], shard)


def _latest(batches: Iterable[pa.RecordBatch], table: DescriptionTable, tally: Tally) -> Latest:
    latest = Latest.of(pa.Table.from_batches(batches, versions_schema(table)), table)
    tally.kept, tally.superseded, tally.conflicts = (
        len(latest.rows),
        latest.superseded,
        latest.conflicts,
    )
    return latest


def _shard_count(tables: Iterable[list[Path]], share: float) -> int:
    size = share * sum(
        file.stat().st_size / (1 if file.suffix in (".gz", ".parquet", "") else _TEXT_COMPRESSION)
        for files in tables
        for file in files
    )
    return max(_FEWEST_SHARDS, math.ceil(size / _COMPRESSED_BYTES_PER_SHARD))
