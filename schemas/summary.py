"""What the stages of a run report, which together is the run's summary.json."""

from datetime import datetime
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from nextwatch.schemas.inputs import Inputs
from nextwatch.schemas.scores import Weighting
from nextwatch.storage.files import AnyPath, read_text, replace_text

MODEL = "nextwatch"
"""Our name among the recommenders that are compared."""
UNRANKED = "without the ranker"
NOT_UPDATED = "without updates"
FEWEST_USERS = 30
"""With fewer, a bootstrap interval is itself noise."""


class Report(BaseModel):
    """Kept as one JSON file in the folder that it describes."""

    file: ClassVar[str]

    def write(self, folder: Path) -> None:
        replace_text(folder / self.file, self.model_dump_json(indent=2))

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json(read_text(folder / cls.file))


class TableSummary(BaseModel):
    rows: int
    """Usable rows, without the duplicates."""
    duplicates: int
    filtered: int
    """Rows that `where` left out."""
    rejected: int
    reasons: dict[str, int]
    """The rejected rows, by column and reason."""
    first_rejected: str | None
    heavy_users: dict[str, int] = {}
    """For each user past `max_user_events`, how many rows were left out."""
    outside: int = 0
    """Rows that lie outside the window, and were not stored."""
    unsampled: int = 0
    """Rows of the users that `sample` leaves out."""
    superseded: int = 0
    """Rows of `users` or `videos` that a later one replaces."""
    conflicts: int = 0
    """Those that lost to another row for their id, with nothing to say which is newer."""

    @property
    def read(self) -> int:
        """All the rows that `where` let through."""
        unused = self.outside + self.unsampled + self.superseded + self.conflicts
        return self.rows + self.duplicates + self.rejected + sum(self.heavy_users.values()) + unused


class LogsSummary(Report):
    file = "logs.json"
    shards: int
    users: int
    tables: dict[str, TableSummary]
    last_event: int
    """The time of the last event that is not a stray far from the others."""
    has_earlier: bool = False
    """Whether the shards say what was watched before the events that they hold."""
    forgotten: int = 0
    """How many users were on the list of the forgotten when the logs were read."""


class Window(Report):
    """The stretch of time that a run uses."""

    file = "window.json"
    as_of: int
    """Its exclusive end."""
    start: int | None = None
    """None where it takes in all that came before."""
    cutoff: int | None
    """Where the hold-out starts. None where that is each user's last watch."""
    training_watches: int
    holdout_users: int
    holdout_watches: int = 0
    users: int = 0
    """With any watch."""
    rows_before: dict[str, int] = {}
    """By table, the stored rows that lie before the window."""
    strays: dict[str, int] = {}
    """And those that lie beyond its end."""
    digest: str = ""
    """Of all the data in the window, however it was filed."""
    last_active: list[int] = []
    """The last event of each of the few users who were active last, newest first."""


class ExamplesSummary(Report):
    file = "examples.json"
    records: dict[str, int]
    """By split."""
    end: int | None
    """The exclusive end of the training window. None where each user has their own."""


class Check(BaseModel):
    step: int
    training_loss: float
    validation_loss: float | None


class Sizes(BaseModel):
    widths: dict[str, int]
    """Of the embeddings, by id space, and by feature for the attributes."""
    layers: list[int]


class Origin(BaseModel):
    """Where a network's weights came from."""

    start: str = "from scratch"
    """For people: which bundle training continued from, or why none."""
    recipe: str = ""
    """A digest of the settings. Training continues only under the same."""
    warm_starts: int = 0
    """How many runs in a row have continued since one started from scratch."""
    passes: float = 0
    """Over the examples, by that one."""
    base: str | None = None
    """The version of the bundle that this run continued from."""
    seen_until: int | None = None
    """The end of that bundle's data."""


class TrainingSummary(Report):
    file = "training.json"
    sizes: Sizes
    examples: int
    steps: int
    seconds: float | None = None
    """Of the steps and their validation, without reading the examples or exporting."""
    examples_per_second: float
    device: str
    vocabularies: dict[str, int]
    checks: list[Check]
    cutoff: int | None = None
    """Of the run's window."""
    origin: Origin = Origin()


class BlendSummary(Report):
    file = "blend.json"
    lists: int
    """How many watches of the hold-out were among their candidates."""
    learned: bool
    """With too few of those, it keeps fixed weights."""
    influences: dict[str, float]
    """Each source's share in the order."""
    clicked_share: float = 1
    """Of the watches, those that were clicks on logged impressions. 1 without any impressions."""

    @property
    def logs_judge_pages(self) -> bool:
        """Watches that people find without a page say little about what a page should show."""
        return self.clicked_share >= 0.5


class Estimate(BaseModel):
    """A figure with its 95% bootstrap interval over users."""

    value: float
    low: float
    high: float


class ListQuality(BaseModel):
    metrics: dict[str, Estimate]
    coverage: float
    """The share of the known videos that are in some user's top ten."""
    overlap: float
    """The share of a top ten that two users have in common, on average."""
    slices: dict[str, Estimate]
    """HR@50 for groups of users."""


class RetrievalQuality(BaseModel):
    """Of the lists that are served, beside other recommenders'."""

    users: int
    """Those with a history. The others are only a slice, unless there are `only_newcomers`."""
    only_newcomers: bool = False
    videos: int
    slice_users: dict[str, int]
    recommenders: dict[str, ListQuality]
    leads: dict[str, Estimate]
    """The model's NDCG@50 minus each other recommender's, on the same users."""
    leads_in_seconds: dict[str, Estimate] = {}
    """The same for the seconds watched of the top ten, if watch times are logged."""


class Calibration(BaseModel):
    """For a tenth of the impressions, in the unit of the ranker's scores."""

    predicted: float
    observed: float


class RankingQuality(BaseModel):
    pairs: int
    paired_by: str
    losses: dict[str, Estimate]
    """Weighted per-user loss, by scorer."""
    leads: dict[str, Estimate]
    """Each other scorer's loss minus the ranker's, on the same pairs."""
    auc: dict[str, float]
    calibration: list[Calibration]
    weighting: Weighting = "watch-time"
    """Gives the unit of `calibration`."""


class Video(BaseModel):
    id: str
    title: str | None


class SampleUser(BaseModel):
    user: str
    watched: list[Video]
    """The last few before the hold-out, oldest first."""
    recommended: list[Video]
    watched_next: Video


class Freshness(BaseModel):
    """What updates gain over none, in the lists before the ranker."""

    interval: int
    """Between the updates that were replayed."""
    is_served: bool
    """Whether the run's other figures are with them."""
    quality: RetrievalQuality


class Evaluation(Report):
    file = "evaluation.json"
    retrieval: RetrievalQuality | None
    """None if nobody watched anything in the hold-out."""
    without_ranker: RetrievalQuality | None = None
    """What takes its place if the ranker is dropped."""
    ranking: RankingQuality | None = None
    """None without a ranker, or without a page that has a clicked and an unclicked impression."""
    end_to_end: dict[str, dict[str, Estimate]] = {}
    """Top tens in candidate order and as ranked, each by metric."""
    samples: list[SampleUser] = []
    freshness: Freshness | None = None


class Verdict(Report):
    file = "verdict.json"
    refusals: list[str] = []
    """Why the model is not published. Empty if it is."""
    ranker_dropped: str | None = None
    """Why the bundle goes without the ranker that was trained."""
    live: RetrievalQuality | str
    """The model beside the live one, or why they were not compared."""


class BundleReference(Report):
    """An earlier bundle that a run reads."""

    file = "bundle.json"

    folder: AnyPath | None = None
    """None if there is no such bundle."""
    removed: str | None = None
    """Its list of removed videos, which is all that can change in it."""


class Publication(Report):
    file = "publication.json"
    bundle: AnyPath
    not_live: str | None = None
    """Why the bundle did not become the live one."""


class IndexSummary(Report):
    file = "index.json"
    videos: int
    recall: float
    """The share of the exact top `depth` that the index finds, for real user vectors."""
    depth: int
    leaves: int | None
    """How many leaves a search of that depth visits. None for a brute-force index."""
    rescored: int = 4
    """How many times the depth is scored exactly after the quantised pass."""


class StageRun(BaseModel):
    name: str
    seconds: float
    cached: bool
    peak_bytes: int
    """Of this process's memory. Workers on other machines are not counted."""
    outputs: dict[str, AnyPath]
    """The folders of what it made."""

    @property
    def output(self) -> Path:
        """The first by name, which for a Trainer is its model."""
        return self.outputs[min(self.outputs)]


class RunRecord(Report):
    """How far a run has got. It is written after every stage, so a killed run has one too."""

    file = "run.json"
    id: str
    started: datetime
    as_of: str
    """As it was asked for. Empty for just after the last event."""
    inputs: Inputs
    stages: list[StageRun] = []
    refusal: str | None = None
    error: str | None = None


class RunSummary(Report):
    file = "summary.json"
    folder: AnyPath
    """Where this file and the log are."""
    started: datetime
    seconds: float
    stages: list[StageRun]
    signals_off: dict[str, str]
    """Each signal that the run had to do without, and why."""
    logs: LogsSummary
    window: Window
    examples: dict[str, ExamplesSummary]
    training: dict[str, TrainingSummary] = {}
    blend: BlendSummary | None = None
    evaluation: Evaluation | None = None
    verdict: Verdict | None = None
    index: IndexSummary | None = None
    bundle: AnyPath | None = None
    live: bool = False
    """Whether `bundle` became the live one."""
    not_live: str | None = None
    """Why it did not."""
    refusal: str | None = None

    def output_of(self, stage: str) -> Path:
        return next(run.output for run in self.stages if run.name == stage)
