"""What our Beam jobs share."""

import pickle
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import apache_beam as beam

from nextwatch.components.progress import report_progress
from nextwatch.features.totals import Merger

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


def merged(merge: Callable[[list[Any]], Any]) -> beam.PTransform:
    """Combines all the tables, or other sized parts, into one."""
    return beam.CombineGlobally(_Merge(merge)).without_defaults()


class _Merge(beam.CombineFn):
    def __init__(self, merge: Callable[[list[Any]], Any]) -> None:
        self._merge = merge

    def create_accumulator(self) -> Merger[Any]:
        return Merger(self._merge)

    def add_input(self, merger: Merger[Any], part: Any) -> Merger[Any]:
        return merger.add(part)

    def merge_accumulators(self, mergers: Iterable[Merger[Any]]) -> Merger[Any]:
        return self.create_accumulator().add(*(part for own in mergers for part in own.parts))

    def extract_output(self, merger: Merger[Any]) -> Any:
        return merger.result()


def collect(results: beam.PCollection, scratch: Path) -> list[Any]:
    """Runs the pipeline and brings back a small collection, by way of a folder both can reach."""
    file = scratch / "results.pickle"
    _ = (
        results
        | "Gather" >> beam.combiners.ToList()
        | "Hand over" >> beam.Map(lambda everything: file.write_bytes(pickle.dumps(everything)))
    )
    results.pipeline.run().wait_until_finish()
    collected: list[Any] = pickle.loads(file.read_bytes())
    file.unlink()
    return collected
