"""What our Beam jobs share."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import apache_beam as beam

from nextwatch.progress import report_progress
from nextwatch.storage.files import local_for_writing, remove_file

Result = TypeVar("Result")


def for_each_shard(
    pipeline: beam.Pipeline, shards: int, work: Callable[[int], Result], scratch: Path
) -> list[Result]:
    """Runs `work` on every shard as a Beam job, and returns the results in no order."""

    def work_and_report(shard: int) -> Result:
        result = work(shard)
        report_progress(advance=1, total=shards)
        return result

    shard_numbers = pipeline | "Shards" >> beam.Create(range(shards))
    return collect(shard_numbers | "Work" >> beam.Map(work_and_report), scratch)


def collect(results: beam.PCollection, scratch: Path) -> list[Any]:
    """Runs the pipeline and brings back a small collection, by way of a folder both can reach."""
    file = scratch / "results.pickle"

    def hand_over(everything: list[Any]) -> None:
        with local_for_writing(file) as local:
            local.write_bytes(pickle.dumps(everything))

    _ = results | "Gather" >> beam.combiners.ToList() | "Hand over" >> beam.Map(hand_over)
    results.pipeline.run().wait_until_finish()
    collected: list[Any] = pickle.loads(file.read_bytes())
    remove_file(file)
    return collected
