"""What a bundle holds."""

from datetime import datetime

from pydantic import BaseModel

from nextwatch.schemas.config import Config
from nextwatch.schemas.summary import Report

FORMAT = 1

CANDIDATE_FOLDER = "candidate"
RANKER_FOLDER = "ranker"
INDEX_FOLDER = "index"
LOGS_FOLDER = "logs"
TRAINING_FOLDER = "training"
"""What the next run needs to continue from these networks. Serving does not read it."""
VIDEO_VECTORS_FILE = "video_vectors.parquet"


class Probe(BaseModel):
    """A request, and the answer that the bundle gave when it was published."""

    user: str | None
    videos: list[str]
    scores: list[float]


class Manifest(Report):
    file = "manifest.json"
    format: int = FORMAT
    version: str
    as_of: datetime
    """The exclusive end of the data, and "now" for a request that gives no time."""
    made: datetime | None = None
    has_ranker: bool
    config: Config
    """The settings that features and lists depend on."""
    checksums: dict[str, str]
    """The SHA-256 of every other file, by its path in the bundle."""
    probes: list[Probe] = []
