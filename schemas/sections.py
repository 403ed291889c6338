"""The sections of the config that are not tables.

A part that some stage needs without the rest is a base class of its section.
"""

from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from nextwatch.schemas.scores import Weighting
from nextwatch.schemas.section import Duration, Section, as_list
from nextwatch.schemas.time import parse_duration


def _duration_or(*words: str) -> AfterValidator:
    def checked(text: str) -> str:
        if text not in words:
            parse_duration(text)
        return text

    return AfterValidator(checked)


class RollingWindow(Section):
    window: Annotated[str, _duration_or("all")] = "all"
    """How far back the logs are used, hold-out included, such as `30d`. Of older watches, only
    who watched what is kept, so that it is not offered again."""

    @property
    def window_length(self) -> int | None:
        return None if self.window == "all" else parse_duration(self.window)

    def start(self, end: int) -> int | None:
        return end - self.window_length if self.window_length else None


class Split(RollingWindow):
    holdout: Annotated[str, _duration_or("auto", "last-watch")] = "auto"
    """How much of the end is kept for evaluation. `auto` is a day, or more on a sparse log.
    `last-watch` keeps each user's last watch, to compare with papers."""


class Examples(Section):
    per_user: PositiveInt | Literal["all"] = 50
    """The most candidate examples of one user. One with n watches, fewer than that, has each
    weighted by the square root of `per_user` / n."""
    repeat: bool = False
    """Repeats such a user's examples instead, to exactly `per_user`, so all weigh the same."""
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


class Vocabularies(Section):
    vocabulary: PositiveInt = 1_000_000
    """How many ids of each kind get an embedding. The others are the zero vector."""


class NetworkSettings(Vocabularies):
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


class CandidatePreprocessing(Vocabularies):
    scaling: Literal["quantiles", "min-max"] = "quantiles"
    """How numeric attributes are brought to [0, 1]."""


class Candidate(CandidatePreprocessing, NetworkSettings):
    width: PositiveInt | Literal["auto"] = "auto"
    """The width of the video and search embeddings."""
    pooling: Literal["recency", "mean", "sum", "max"] = "recency"
    """How the watch history becomes a vector. `recency` is several averages, weighted by order."""
    negatives: PositiveInt | Literal["all"] = 2048
    """Videos drawn per step to stand for the rest. `all` is the full softmax."""
    popularity: bool = True
    """Adds each video's popularity at the example's time to its logit. Needs example age."""
    descriptors: bool = True
    """Builds a video's vectors from its description too, so that one without watches has them,
    and keeps a video out of the negatives from before its upload."""
    titles: bool = True
    """Whether the words of its title are part of that description."""
    mask_watched: bool = True
    """Keeps a user's history out of their negatives, unless `serving.rewatch` is `true`."""


class RankerSignals(Section):
    history: PositiveInt = 10
    """How many of the latest watches are averaged."""
    recent: Duration = "14d"
    """How far back "recent" reaches, for a user's topics and a video's engagement."""
    matches: dict[str, str] = {}
    """Categorical columns of `users`, each with the column of `videos` that it may match."""


class RankerPreprocessing(RankerSignals, Vocabularies):
    pass


class RankerScores(RankerSignals):
    weighting: Weighting = "watch-time"
    """What exp(logit) estimates: expected watch time, the paper's odds of it, or of a click."""


class Ranker(RankerPreprocessing, RankerScores, NetworkSettings):
    dropout: Dropout = 0.05
    learning_rate: LearningRate = 1e-3
    embedding_rate: EmbeddingRate = 0.02
    powers: bool = True
    """Whether a continuous feature also enters as its square and root."""


class Rewatching(Section):
    rewatch: bool | Literal["auto"] = "auto"
    """Whether videos that the user has watched may be recommended. `auto` offers those that people
    do watch again, if at least 5% of all watches are repeats."""


NETWORK_ALONE = ["network"]


class Sources(Rewatching):
    sources: Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)] = ["all"]
    """Where candidates come from: `all`, or some of `network`, `co-watch`, `trending`, `context`,
    `new` and `rewatch`, and any class of your own as `module.Class`. With `network` alone there is
    no blend, and the ranker alone orders."""
    update_every: Annotated[str, _duration_or("never")] = "never"
    """How often you run `nextwatch update`, such as `1h`. The blend learns from counts that fresh,
    the evaluation replays the updates, and `compile` schedules them."""

    @property
    def update_interval(self) -> int | None:
        return None if self.update_every == "never" else parse_duration(self.update_every)

    @property
    def has_blend(self) -> bool:
        return set(self.sources) != set(NETWORK_ALONE)


class Serving(Sources):
    candidates: PositiveInt | Literal["auto"] = "auto"
    """How many of the likeliest candidates the ranker puts in order. `auto` is a fiftieth of the
    videos, from 50 to 300."""


class Gate(Section):
    enabled: bool = True
    """Whether a run may refuse a model for its quality, or logs that look broken."""
    accept: Annotated[list[date], BeforeValidator(as_list)] = []
    """Days, in UTC, whose logs may look unusual, such as a holiday. The model is still judged."""
