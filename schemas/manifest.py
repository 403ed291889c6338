"""What a bundle holds."""

from datetime import datetime

from pydantic import BaseModel

from nextwatch.schemas.config import Config
from nextwatch.schemas.scores import Weighting
from nextwatch.schemas.sections import NETWORK_ALONE
from nextwatch.schemas.summary import Report

FORMAT = 2
"""Format 1 lacks the sources, the removed videos and the earlier watches, and opens as it is."""
LAST_USERS = 6

CANDIDATE_FOLDER = "candidate"
RANKER_FOLDER = "ranker"
INDEX_FOLDER = "index"
LOGS_FOLDER = "logs"
SOURCES_FOLDER = "sources"
BLEND_FOLDER = "blend"
TRAINING_FOLDER = "training"
"""What the next run needs to continue from these networks. Serving does not read it."""
VIDEO_VECTORS_FILE = "video_vectors.parquet"
CONTENT_FOLDER = "content"
"""What gives a video a vector from its description."""
CORPUS_FILE = "corpus.parquet"
"""Among the sources."""


class Probe(BaseModel):
    """A request, and the answer that the bundle gave when it was published."""

    user: str | None
    videos: list[str]
    scores: list[float]


def run_of(version: str) -> str:
    """An update's version is that of its run's bundle, a dot and a number."""
    return version.partition(".")[0]


class Update(BaseModel):
    trained_until: datetime
    """The end of the run's data."""
    shared: list[str] = []
    """The files that are the run's own. In a bucket they are only in the run's folder."""


class Manifest(Report):
    file = "manifest.json"
    format: int = FORMAT
    version: str
    as_of: datetime
    """The exclusive end of the data, and "now" for a request that gives no time."""
    made: datetime
    has_ranker: bool
    sources: list[str] = NETWORK_ALONE
    weighting: Weighting | None = None
    """The ranker's, which says what its scores are. Older bundles do not record it."""
    config: Config
    """The run's settings, but for `output` and `beam`. Format 1 has only those of the lists."""
    fingerprint: str | None = None
    """Of the data and the settings. Training on the same again gives the same model."""
    bases: list[str] = []
    """The versions of the bundles that its networks continued from."""
    last_active: list[int] = []
    """The last event of each of the `LAST_USERS` users who were active last, newest first."""
    removed: str | None = None
    """The path in the bundle of the list of videos that are not offered."""
    checksums: dict[str, str]
    """The SHA-256 of every other file, by its path in the bundle."""
    replacing: dict[str, str] = {}
    """While a user is being erased from some files, the other checksum that each may have."""
    probes: list[Probe] = []
    update: Update | None = None
    """None for the bundle that a run published."""

    @property
    def run(self) -> str:
        return run_of(self.version)

    @property
    def has_blend(self) -> bool:
        return self.sources != NETWORK_ALONE
