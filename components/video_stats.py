"""The VideoStats stage: each video's impressions, clicks and watch time by day."""

from pathlib import Path

import apache_beam as beam

from nextwatch.arrays.totals import Merger
from nextwatch.components.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import DailyTotals, Logs, TimeWindow, open_store
from nextwatch.components.jobs import for_each_shard
from nextwatch.features.log_store import LogStore
from nextwatch.features.video_stats import STATS_FILE, daily_totals, merge_totals
from nextwatch.schemas.settings import Settings
from nextwatch.storage.files import children, remove_tree, to_path
from nextwatch.storage.parquet import read_parquet, write_parquet


@component(use_beam=True)
def video_stats(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    totals: OutputArtifact[DailyTotals],
    settings: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    store, _ = open_store(Settings.model_validate_json(settings), logs, window)
    write_video_stats(beam_pipeline, store, to_path(totals.uri))


def write_video_stats(pipeline: beam.Pipeline, store: LogStore, folder: Path) -> None:
    """The shards' totals meet as files. Beam's shuffle would hold several copies of them all."""
    parts, merger = folder / "parts", Merger(merge_totals)

    def write_part(shard: int) -> None:
        timeline_groups = store.timeline_groups(shard, "watches", "impressions")
        if totals := [
            daily_totals(timelines.impressions, store.as_of) for timelines in timeline_groups
        ]:
            write_parquet(merge_totals(totals), parts / f"{shard}.parquet")

    for_each_shard(pipeline, store.summary.shards, write_part, folder)
    for part in children(parts):
        merger.add(read_parquet(part))
    order = [("day", "ascending"), ("video", "ascending")]
    write_parquet(merger.result().sort_by(order), folder / STATS_FILE)
    remove_tree(parts)
