"""The kinds of artifact that TFX has no type for."""

from tfx.types.artifact import Artifact

from nextwatch.features.store import Store
from nextwatch.schemas.config import Config
from nextwatch.schemas.storage import place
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
    span = Window.read(place(window.uri))
    config = Config.model_validate_json(settings)
    totals = place(stats.uri) if stats else None
    return Store(place(logs.uri), config, span.as_of, totals, span.start), span
