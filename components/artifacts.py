"""The artifacts that are our own, and how a stage opens them."""

from typing import TypeAlias

from tfx.types.artifact import Artifact
from tfx.types.experimental.simple_artifacts import Dataset, File

from nextwatch.features.log_store import LogStore
from nextwatch.schemas.settings import Settings
from nextwatch.schemas.summary import Window
from nextwatch.storage.files import to_path

# Stock types, since a Kubeflow container cannot import one that a package defines.
Logs: TypeAlias = Dataset
"""Sorted timelines in Parquet shards, the catalogue, and the rejected rows."""
TimeWindow: TypeAlias = File
DailyTotals: TypeAlias = Dataset
Counts: TypeAlias = Dataset
"""The corpus, and a table for each source that is counted from the watches."""
NearestNeighbours: TypeAlias = File
"""A ScaNN index."""


def open_store(
    config: Settings, logs: Artifact, window: Artifact, stats: Artifact | None = None
) -> tuple[LogStore, Window]:
    """What most stages start from."""
    span = Window.read(to_path(window.uri))
    totals = to_path(stats.uri) if stats else None
    return LogStore(to_path(logs.uri), config, span.as_of, totals, span.start), span
