"""Every setting of a run."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from nextwatch.schemas.section import Duration, Section
from nextwatch.schemas.storage import Place
from nextwatch.schemas.tables import Impressions, Searches, Table, Users, Videos, Watches
from nextwatch.schemas.time import parse_duration

TABLES = ("watches", "impressions", "searches", "users", "videos")

PAPER_PRESET: dict[str, dict[str, Any]] = {
    "examples": {"repeat": True},
    "candidate": {
        "width": 256,
        "layers": [2048, 1024, 512, 256],
        "linear_path": False,
        "dropout": 0.0,
        "blank_share": 0.0,
        "catch_up": False,
        "learning_rate": 1e-3,
        "pooling": "mean",
        "scaling": "min-max",
        "popularity": False,
        "descriptors": False,
        "mask_watched": False,
    },
    "ranker": {
        "layers": [1024, 512, 256],
        "linear_path": False,
        "dropout": 0.0,
        "blank_share": 0.0,
        "catch_up": False,
        "weighting": "odds",
    },
}


def _duration_or(*words: str) -> AfterValidator:
    def checked(text: str) -> str:
        if text not in words:
            parse_duration(text)
        return text

    return AfterValidator(checked)


class Split(Section):
    holdout: Annotated[str, _duration_or("auto", "last-watch")] = "auto"
    """How much of the end is kept for evaluation. `auto` is a day, or more on a sparse log.
    `last-watch` keeps each user's last watch, to compare with papers."""
    window: Annotated[str, _duration_or("all")] = "all"
    """How far back the logs are used, hold-out included, such as `30d`. Dated files and folders
    outside it are not read."""

    @property
    def window_length(self) -> int | None:
        return None if self.window == "all" else parse_duration(self.window)


class Examples(Section):
    per_user: PositiveInt | Literal["all"] = 50
    """Candidate examples per user. A user with fewer watches is weighted up to the same total."""
    repeat: bool = False
    """Repeats such a user's examples instead, to exactly `per_user` records."""
    history: PositiveInt = 50
    """How many of the latest watches the candidate network sees."""
    searches: PositiveInt = 50
    """How many of the latest searches it sees."""
    example_age: bool = True
    """Whether it sees how long before the end of the training window each label fell."""
    labels: Literal["future", "held-out"] = "future"
    """`held-out` shows it the watches on both sides of the label. That leaks: for ablations."""


Dropout = Annotated[float, Field(ge=0, lt=1, description="The share of inputs that a step hides.")]
LearningRate = Annotated[
    float, Field(gt=0, description="Adam's rate at the start. It falls when validation stalls.")
]
EmbeddingRate = Annotated[float, Field(gt=0, description="The same for the embedding tables.")]


class Network(Section):
    vocabulary: PositiveInt = 1_000_000
    """How many ids of each kind get an embedding. The others are the zero vector."""
    layers: list[PositiveInt] | Literal["auto"] = "auto"
    """The widths of the ReLU layers."""
    linear_path: bool = True
    """Adds a linear path beside the ReLU layers, and normalises what goes into both."""
    dropout: Dropout = 0.35
    blank_share: float = Field(0.1, ge=0, lt=1)
    """The share of examples trained without the attributes, or the context, that a request may
    lack."""
    epochs: PositiveFloat | Literal["auto"] = "auto"
    """The most passes over the examples. Early stopping usually ends training sooner."""
    batch_size: PositiveInt | Literal["auto"] = "auto"
    """Examples per step."""
    learning_rate: LearningRate = 3e-3
    embedding_rate: EmbeddingRate = 0.06
    catch_up: bool = True
    """Ends training with a short pass over the newest examples, which validation had kept back."""
    without: list[str] = []
    """Features that the network ignores, by their names in the examples."""


class Candidate(Network):
    width: PositiveInt | Literal["auto"] = "auto"
    """The width of the video and search embeddings."""
    pooling: Literal["recency", "mean", "sum", "max"] = "recency"
    """How the watch history becomes a vector. `recency` is several averages, weighted by order."""
    scaling: Literal["quantiles", "min-max"] = "quantiles"
    """How numeric attributes are brought to [0, 1]."""
    negatives: PositiveInt | Literal["all"] = 2048
    """Videos drawn per step to stand for the rest. `all` is the full softmax."""
    popularity: bool = True
    """Adds each video's popularity at the example's time to its logit. Needs example age."""
    descriptors: bool = True
    """Builds a video's vectors from its channel, topics and categories too, offers new uploads
    before their first watch, and keeps a video out of the negatives from before its upload."""
    mask_watched: bool = True
    """Keeps a user's history out of their negatives, unless `serving.rewatch` is on."""


class Ranker(Network):
    dropout: Dropout = 0.05
    learning_rate: LearningRate = 1e-3
    embedding_rate: EmbeddingRate = 0.02
    weighting: Literal["watch-time", "odds", "equal"] = "watch-time"
    """What exp(logit) estimates: expected watch time, the paper's odds of it, or of a click."""
    powers: bool = True
    """Whether a continuous feature also enters as its square and root."""
    history: PositiveInt = 10
    """How many of the latest watches are averaged."""
    recent: Duration = "14d"
    """How far back "recent" reaches, for a user's topics and a video's engagement."""
    matches: dict[str, str] = {}
    """Categorical columns of `users`, each with the column of `videos` that it may match."""


class Serving(Section):
    candidates: PositiveInt | Literal["auto"] = "auto"
    """How many videos the candidate network passes to the ranker. `auto` is a fiftieth of them,
    from 50 to 300."""
    rewatch: bool = False
    """Whether videos that the user has watched may be recommended."""


class Gate(Section):
    enabled: bool = True
    """Whether a run may refuse a model for its quality, or logs that look broken."""


class Config(Section):
    output: Place = Path("out")
    """The folder for everything that a run writes: local, `s3://` or `gs://`."""
    watches: Watches
    impressions: Impressions | None = None
    searches: Searches | None = None
    users: Users | None = None
    videos: Videos | None = None
    max_rejected: float = Field(0.02, ge=0, le=1)
    """The share of a table's rows that may be unusable before the run stops."""
    max_user_events: PositiveInt = 100_000
    """Of one user in one table. An id with more, such as "anonymous", keeps only its earliest."""
    sample: float = Field(1.0, gt=0, le=1)
    """The share of the users that is read, chosen by id. `run --sample` sets it for a trial."""
    preset: Literal["default", "paper"] = "default"
    """`paper` sets the method as published. Settings that are given still win."""
    split: Split = Split()
    examples: Examples = Examples()
    candidate: Candidate = Candidate()
    ranker: Ranker = Ranker()
    serving: Serving = Serving()
    gate: Gate = Gate()
    warm_starts: NonNegativeInt = 6
    """How many runs in a row may continue from the bundle before. Then one starts from scratch."""
    keep: PositiveInt | Literal["all"] = "all"
    """How many runs and bundles are left when a run ends. The live bundle always is."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """What trains the networks. `auto` takes every GPU there is, and `gpu` insists on one."""
    seed: NonNegativeInt = Field(0, lt=2**31)
    """Decides every random choice."""
    shards: PositiveInt | Literal["auto"] = "auto"
    """How many groups the users are split into. It changes no example."""
    beam: list[str] = []
    """Options for every Beam job, such as `--runner=FlinkRunner`."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("preset") != "paper":
            return given
        return given | {
            section: settings | given.get(section, {})
            for section, settings in PAPER_PRESET.items()
            if isinstance(given.get(section, {}), dict)
        }

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        if self.watches.min_share and not (self.videos and self.videos.known_duration_unit):
            raise ValueError("watches.min_share needs videos.duration and videos.duration_unit")
        for user_column, video_column in self.ranker.matches.items():
            if not self.users or user_column not in self.users.categorical:
                raise ValueError(f"ranker.matches: list {user_column!r} in users.categorical")
            if not self.videos or video_column not in (
                self.videos.categorical + self.videos.multi_valued
            ):
                raise ValueError(
                    f"ranker.matches: list {video_column!r} in videos.categorical or multi_valued"
                )
        return self

    @property
    def tables(self) -> dict[str, Table]:
        return {name: table for name in TABLES if (table := getattr(self, name))}

    @property
    def has_ranker(self) -> bool:
        """The ranker learns watch time from impressions, so it needs both."""
        return bool(self.impressions and (self.impressions.watch_time or self.watches.watch_time))

    def subset(self, *keys: str) -> str:
        """JSON of the tables and of `keys`, such as "seed" or "ranker.history".

        A stage is given only the settings that it uses, so that no other change reruns it.
        """
        include: dict[str, Any] = dict.fromkeys(["output", *TABLES], True)
        for section, _, key in (key.partition(".") for key in keys):
            include[section] = {*include.get(section, ()), key} if key else True
        return self.model_dump_json(include=include)
