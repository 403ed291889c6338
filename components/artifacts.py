"""The artifacts that are our own, and how a stage opens them."""

from typing import TypeAlias

from tfx.types.artifact import Artifact
from tfx.types.experimental.simple_artifacts import Dataset, File

from nextwatch.features.store import Store
from nextwatch.schemas.settings import Settings
from nextwatch.schemas.storage import place
from nextwatch.schemas.summary import Window

# Stock types, since a Kubeflow container cannot import one that a package defines.
Logs: TypeAlias = Dataset
"""Sorted timelines in Parquet shards, the catalogue, and the rejected rows."""
TimeWindow: TypeAlias = File
DailyTotals: TypeAlias = Dataset
NearestNeighbours: TypeAlias = File
"""A ScaNN index."""


def open_store(
    config: Settings, logs: Artifact, window: Artifact, stats: Artifact | None = None
) -> tuple[Store, Window]:
    """What most stages start from."""
    span = Window.read(place(window.uri))
    totals = place(stats.uri) if stats else None
    return Store(place(logs.uri), config, span.as_of, totals, span.start), span
