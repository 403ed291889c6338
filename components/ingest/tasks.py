"""The tasks that read every file and write each user's events together, for any runner."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from nextwatch.components.ingest.files import input_files
from nextwatch.components.ingest.heavy_users import first_events
from nextwatch.components.ingest.reader import read_file
from nextwatch.components.ingest.shuffle import spill, unspill
from nextwatch.components.ingest.tally import Tally, last_event, table_summary
from nextwatch.components.progress import report_progress
from nextwatch.features.activity import EVENT_TABLES, Activity, shard_folder
from nextwatch.features.catalogue import CATALOGUE_FILE
from nextwatch.features.ids import id_lots
from nextwatch.features.ordering import one_row_per_id
from nextwatch.features.parquet import write_parquet
from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.storage import remove_tree
from nextwatch.schemas.summary import LogsSummary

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

    config: Config
    folder: Path
    shards: int
    steps: int

    @classmethod
    def plan(cls, config: Config, folder: Path, as_of: str = "") -> tuple["Ingestion", list[Task]]:
        files, shards = input_files(config, as_of), config.shards
        shards = _shard_count(files.values(), config.sample) if shards == "auto" else shards
        # A task reads several files, so that small ones do not each cost a piece of every shard.
        tasks = [
            (name, task, paths[task::shards])
            for name, paths in files.items()
            for task in range(min(shards, len(paths)))
        ]
        return cls(config, folder, shards, steps=len(tasks) + shards), tasks

    @property
    def keys(self) -> range:
        return range(_CATALOGUE, self.shards)

    def read(
        self, name: str, task: int, files: list[Path]
    ) -> tuple[list[Piece], Tally | InputError]:
        tally, pieces = Tally(name), []
        try:
            for number, rows in enumerate(self._usable_rows(name, task, files, tally)):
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
        table, waiting = self.config.tables[name], list[pa.Table]()
        batches = (batch for file in files for batch in read_file(name, table, file))
        for number, parsed in enumerate(batches):
            if self.config.sample < 1 and name != "videos":
                drawn = id_lots(parsed.rows["user"], draw=1) < self.config.sample
                parsed = replace(parsed, rows=parsed.rows.filter(drawn))
            tally.add(parsed)
            if len(parsed.rejected):
                rejected = self.folder / REJECTED_FOLDER / f"{name}-{task}-{number}.parquet"
                write_parquet(parsed.rejected, rejected)
            if len(parsed.rows):
                waiting.append(parsed.rows)
            if sum(map(len, waiting)) >= _ROWS_PER_SPILL:
                yield pa.concat_tables(waiting)
                waiting = []
        if waiting:
            yield pa.concat_tables(waiting)

    def write(self, key: int, pieces: Sequence[Piece]) -> list[Tally | int]:
        """Tallies of what was kept, and the number of users."""

        def batches(name: str) -> Iterator[pa.RecordBatch]:
            return unspill([file for table, file in pieces if table == name], max(key, 0))

        if key == _CATALOGUE:
            return [self._write_catalogue(batches("videos"))]
        tables, left_out = {}, {}
        for name, table in self.config.tables.items():
            if name in EVENT_TABLES:
                most = self.config.max_user_events
                tables[name], left_out[name] = first_events(batches(name), table.arrow_schema, most)
            elif name == "users":
                tables[name] = pa.Table.from_batches(batches(name), table.arrow_schema)
        activity = Activity.from_logs({name: own.combine_chunks() for name, own in tables.items()})
        activity.write(shard_folder(self.folder, key))
        tallies = [Tally.of_events(n, own, left_out[n]) for n, own in activity.events.items()]
        if "users" in tables:
            tallies.append(Tally("users", kept=len(tables["users"]["user"].unique())))
        report_progress(advance=1, total=self.steps)
        return [*tallies, len(activity.users)]

    def _write_catalogue(self, batches: Iterator[pa.RecordBatch]) -> Tally:
        videos = self.config.videos
        schema = videos.arrow_schema if videos else pa.schema({"video": pa.string()})
        catalogue = one_row_per_id(pa.Table.from_batches(batches, schema).combine_chunks(), "video")
        write_parquet(catalogue, self.folder / CATALOGUE_FILE)
        return Tally("videos", kept=len(catalogue))

    def finish(self, results: Sequence[Tally | InputError | int]) -> LogsSummary:
        """`results` are those of all the reads and writes."""
        remove_tree(self.folder / _SPILL_FOLDER)
        if errors := sorted(str(result) for result in results if isinstance(result, InputError)):
            raise InputError(errors[0])
        tallies = [result for result in results if isinstance(result, Tally)]
        summary = LogsSummary(
            shards=self.shards,
            users=sum(result for result in results if isinstance(result, int)),
            tables={
                name: table_summary([tally for tally in tallies if tally.table == name])
                for name in self.config.tables
            },
            last_event=last_event([tally for tally in tallies if tally.table != "searches"]),
        )
        summary.write(self.folder)
        return summary


def _shard_count(tables: Iterable[list[Path]], share: float) -> int:
    size = share * sum(
        file.stat().st_size / (1 if file.suffix in (".gz", ".parquet", "") else _TEXT_COMPRESSION)
        for files in tables
        for file in files
    )
    return max(_FEWEST_SHARDS, math.ceil(size / _COMPRESSED_BYTES_PER_SHARD))
