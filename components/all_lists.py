"""Every user's list, as a Beam job that writes a Parquet file for each shard of a bundle."""

from collections.abc import Iterator
from pathlib import Path

import apache_beam as beam
import pyarrow.parquet as pq
from apache_beam.utils.shared import Shared

from nextwatch.serving.recommender import Recommender
from nextwatch.serving.rows import ROW_SCHEMA
from nextwatch.storage.files import local_for_writing


def write_all_lists(
    pipeline: beam.Pipeline, bundle: Path, shards: int, folder: Path, k: int, rank: bool
) -> list[Path]:
    """`bundle` and `folder` must be within the workers' reach. Returns the files."""
    files = [folder / f"part-{shard:05d}.parquet" for shard in range(shards)]
    work = beam.ParDo(_WriteShard(bundle, k, rank))
    _ = pipeline | "Shards" >> beam.Create(enumerate(files)) | "Recommend" >> work
    pipeline.run().wait_until_finish()
    return files


class _WriteShard(beam.DoFn):
    def __init__(self, bundle: Path, k: int, rank: bool) -> None:
        self._bundle, self._k, self._rank = bundle, k, rank
        self._shared = Shared()

    def setup(self) -> None:
        """A worker's threads share one copy."""
        self._recommender = self._shared.acquire(lambda: Recommender.load(self._bundle))

    def process(self, task: tuple[int, Path]) -> Iterator[Path]:
        shard, file = task
        with local_for_writing(file) as local, pq.ParquetWriter(local, ROW_SCHEMA) as writer:
            for table in self._recommender.recommend_all(self._k, rank=self._rank, shards=[shard]):
                writer.write_table(table)
        yield file
