"""The Beam job that reads every file and writes each user's events together, in order."""

import math
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.components.ingest.files import list_files
from nextwatch.components.ingest.reader import read_file
from nextwatch.components.ingest.shuffle import spill, unspill
from nextwatch.components.ingest.tally import Tally, last_event, table_summary
from nextwatch.components.jobs import collect
from nextwatch.components.progress import report_progress
from nextwatch.features.activity import Activity, shard_folder
from nextwatch.features.catalogue import CATALOGUE_FILE
from nextwatch.features.ordering import one_row_per_id
from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.summary import LogsSummary

REJECTED_FOLDER = "rejected"

_COMPRESSED_BYTES_PER_SHARD = 8 << 20
_TEXT_COMPRESSION = 4
_FEWEST_SHARDS = 4
_ROWS_PER_SPILL = 500_000
_CATALOGUE = -1
"""The key under which the videos, which belong to no user's shard, are shuffled."""

Piece = tuple[str, str]
"""A table's name, and a spilled file of its rows."""


def ingest_logs(pipeline: beam.Pipeline, config: Config, folder: Path) -> LogsSummary:
    files = {name: list_files(name, table) for name, table in config.tables.items()}
    shards = _shard_count(files.values()) if config.shards == "auto" else config.shards
    # A task reads several files, so that small ones do not each cost a piece of every shard.
    tasks = [
        (name, task, paths[task::shards])
        for name, paths in files.items()
        for task in range(min(shards, len(paths)))
    ]
    job = _Job(config, folder, shards, steps=len(tasks) + shards)
    job.scratch.mkdir(parents=True, exist_ok=True)

    read = pipeline | beam.Create(tasks) | beam.FlatMapTuple(job.read).with_outputs(main="pieces")
    # Every shard is written, even one that no row falls into.
    all_keys = pipeline | "Keys" >> beam.Create([(key, None) for key in range(_CATALOGUE, shards)])
    written = (
        (read.pieces, all_keys)
        | "Pieces" >> beam.Flatten()
        | beam.GroupByKey()
        | beam.FlatMapTuple(job.write)
    )
    results = collect((read.results, written) | "Results" >> beam.Flatten(), job.scratch)
    shutil.rmtree(job.scratch)

    if errors := sorted(str(result) for result in results if isinstance(result, InputError)):
        raise InputError(errors[0])
    tallies = [result for result in results if isinstance(result, Tally)]
    summary = LogsSummary(
        shards=shards,
        users=sum(result for result in results if isinstance(result, int)),
        tables={name: table_summary([t for t in tallies if t.table == name]) for name in files},
        last_event=last_event([tally for tally in tallies if tally.table != "searches"]),
    )
    summary.write(folder)
    return summary


@dataclass(frozen=True)
class _Job:
    config: Config
    folder: Path
    shards: int
    steps: int

    @property
    def scratch(self) -> Path:
        return self.folder / "spill"

    def read(self, name: str, task: int, files: list[Path]) -> Iterator[Any]:
        """Gives pieces by shard and, as "results", a tally or the reason why it stopped."""
        tally = Tally(name)
        keys = [_CATALOGUE] if name == "videos" else range(self.shards)
        try:
            for number, rows in enumerate(self._usable_rows(name, task, files, tally)):
                file = self.scratch / f"{name}-{task}-{number}.arrow"
                spill(rows, len(keys), file)
                yield from ((key, (name, str(file))) for key in keys)
        except InputError as error:
            # As data, because a cluster would retry an exception and then bury its message.
            yield beam.pvalue.TaggedOutput("results", error)
        yield beam.pvalue.TaggedOutput("results", tally)
        report_progress(advance=1, total=self.steps)

    def _usable_rows(
        self, name: str, task: int, files: list[Path], tally: Tally
    ) -> Iterator[pa.Table]:
        table, waiting = self.config.tables[name], list[pa.Table]()
        batches = (batch for file in files for batch in read_file(name, table, file))
        for number, parsed in enumerate(batches):
            tally.add(parsed)
            if len(parsed.rejected):
                rejected = self.folder / REJECTED_FOLDER / f"{name}-{task}-{number}.parquet"
                rejected.parent.mkdir(exist_ok=True)
                pq.write_table(parsed.rejected, rejected)
            if len(parsed.rows):
                waiting.append(parsed.rows)
            if sum(map(len, waiting)) >= _ROWS_PER_SPILL:
                yield pa.concat_tables(waiting)
                waiting = []
        if waiting:
            yield pa.concat_tables(waiting)

    def write(self, key: int, pieces: Iterable[Piece | None]) -> Iterator[Any]:
        """Gives tallies of what was kept, and the number of users."""
        found = [piece for piece in pieces if piece]
        tables = {
            name: unspill([f for of, f in found if of == name], max(key, 0), table.arrow_schema)
            for name, table in self.config.tables.items()
        }
        videos = tables.pop("videos", pa.table({"video": pa.array([], pa.string())}))
        if key == _CATALOGUE:
            catalogue = one_row_per_id(videos, "video")
            pq.write_table(catalogue, self.folder / CATALOGUE_FILE)
            yield Tally("videos", kept=len(catalogue))
            return
        activity = Activity.from_logs(tables)
        activity.write(shard_folder(self.folder, key))
        yield len(activity.users)
        yield from (Tally.of_events(name, events) for name, events in activity.events.items())
        if "users" in tables:
            yield Tally("users", kept=len(tables["users"]["user"].unique()))
        report_progress(advance=1, total=self.steps)


def _shard_count(tables: Iterable[list[Path]]) -> int:
    size = sum(
        file.stat().st_size / (1 if file.suffix in (".gz", ".parquet", "") else _TEXT_COMPRESSION)
        for files in tables
        for file in files
    )
    return max(_FEWEST_SHARDS, math.ceil(size / _COMPRESSED_BYTES_PER_SHARD))
