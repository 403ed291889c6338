"""The kinds of artifact that TFX has no type for."""

from pathlib import Path

from tfx.types.artifact import Artifact

from nextwatch.features.store import Store
from nextwatch.schemas.config import Config
from nextwatch.schemas.summary import Window


class Logs(Artifact):
    """Sorted timelines in Parquet shards, the catalogue, and the rejected rows."""

    TYPE_NAME = "nextwatch.Logs"


class TimeWindow(Artifact):
    TYPE_NAME = "nextwatch.TimeWindow"


class DailyTotals(Artifact):
    TYPE_NAME = "nextwatch.DailyTotals"


class NearestNeighbours(Artifact):
    """A ScaNN index."""

    TYPE_NAME = "nextwatch.NearestNeighbours"


def open_store(
    settings: str, logs: Artifact, window: Artifact, stats: Artifact | None = None
) -> tuple[Store, Window]:
    """What most stages start from. `settings` is a config as JSON."""
    span = Window.read(Path(window.uri))
    config = Config.model_validate_json(settings)
    return Store(Path(logs.uri), config, span.as_of, Path(stats.uri) if stats else None), span
