"""The VideoStats stage: each video's impressions, clicks and watch time by day."""

from collections.abc import Iterable
from pathlib import Path

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.components.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import DailyTotals, Logs, TimeWindow, open_store
from nextwatch.components.jobs import collect
from nextwatch.features.store import Store
from nextwatch.features.totals import Merger
from nextwatch.features.video_stats import STATS_FILE, daily_totals, merge_totals


@component(use_beam=True)
def video_stats(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    totals: OutputArtifact[DailyTotals],
    settings: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    store, _ = open_store(settings, logs, window)
    write_video_stats(beam_pipeline, store, Path(totals.uri))


def write_video_stats(pipeline: beam.Pipeline, store: Store, folder: Path) -> None:
    def shard_totals(shard: int) -> list[pa.Table]:
        pasts = store.pasts(shard, "watches", "impressions")
        return [daily_totals(past.impressions, store.as_of) for past in pasts]

    totals = (
        pipeline
        | beam.Create(range(store.summary.shards))
        | beam.FlatMap(shard_totals)
        | beam.CombineGlobally(_MergeTotals()).without_defaults()
    )
    (table,) = collect(totals, folder)
    pq.write_table(
        table.sort_by([("day", "ascending"), ("video", "ascending")]), folder / STATS_FILE
    )


class _MergeTotals(beam.CombineFn):
    def create_accumulator(self) -> Merger[pa.Table]:
        return Merger(merge_totals)

    def add_input(self, merger: Merger[pa.Table], part: pa.Table) -> Merger[pa.Table]:
        return merger.add(part)

    def merge_accumulators(self, mergers: Iterable[Merger[pa.Table]]) -> Merger[pa.Table]:
        return self.create_accumulator().add(*(part for own in mergers for part in own.parts))

    def extract_output(self, merger: Merger[pa.Table]) -> pa.Table:
        return merger.result()
