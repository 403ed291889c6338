"""The settings of each stage.

A stage is given its own and no others. So no other change reruns it, and reading one that it was
not given is an error. `Config` has them all.
"""

from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import Field, NonNegativeInt, PositiveInt, TypeAdapter

from nextwatch.schemas import sections
from nextwatch.schemas.section import Section
from nextwatch.schemas.tables import Impressions, Searches, Table, Users, Videos, Watches
from nextwatch.storage.files import AnyPath

TABLES = ("watches", "impressions", "searches", "users", "videos")
Wanted = TypeVar("Wanted", bound="Settings")


class Settings(Section):
    """What every stage is given: the tables."""

    watches: Watches
    impressions: Impressions | None = None
    searches: Searches | None = None
    users: Users | None = None
    videos: Videos | None = None

    @classmethod
    def json_from(cls, wider: Self) -> str:
        """Only this class's part of `wider`, as a stage's parameter."""
        return TypeAdapter(cls).dump_json(wider).decode()

    def require(self, kind: type[Wanted]) -> Wanted:
        """For code that several stages share, and that only some of them may reach."""
        if not isinstance(self, kind):
            raise TypeError(f"a stage with {type(self).__name__} needs {kind.__name__}")
        return self

    @property
    def tables(self) -> dict[str, Table]:
        return {name: table for name in TABLES if (table := getattr(self, name))}

    @property
    def has_ranker(self) -> bool:
        """The ranker learns watch time from impressions, so it needs both."""
        return bool(self.impressions and (self.impressions.watch_time or self.watches.watch_time))


class Sampled(Settings):
    sample: float = Field(1.0, gt=0, le=1)
    """The share of the users that is read, chosen by id. `run --sample` sets it for a trial."""


class Seeded(Settings):
    seed: NonNegativeInt = Field(0, lt=2**31)
    """Decides every random choice."""


class InOutput(Settings):
    output: AnyPath = Path("out")
    """The folder for everything that a run writes: local, `s3://` or `gs://`."""


class CandidateFeatures(Settings):
    examples: sections.Examples = sections.Examples()


class RankerFeatures(Settings):
    ranker: sections.RankerSignals = sections.RankerSignals()


class IngestSettings(Sampled):
    max_user_events: PositiveInt = 100_000
    """Of one user in one table. An id with more, such as "anonymous", keeps only its newest."""
    shards: PositiveInt | Literal["auto"] = "auto"
    """How many groups the users are split into. It changes no example."""
    split: sections.RollingWindow = sections.RollingWindow()
    serving: sections.Rewatching = sections.Rewatching()


class SplitSettings(Sampled):
    max_rejected: float = Field(0.02, ge=0, le=1)
    """The share of a table's rows that may be unusable before the run stops."""
    split: sections.Split = sections.Split()


class ValidateSettings(Sampled):
    split: sections.RollingWindow = sections.RollingWindow()
    gate: sections.Gate = sections.Gate()


class CandidateExamplesSettings(CandidateFeatures, Seeded):
    pass


class CandidateTransformSettings(CandidateFeatures):
    candidate: sections.CandidatePreprocessing = sections.CandidatePreprocessing()


class RankerTransformSettings(RankerFeatures):
    ranker: sections.RankerPreprocessing = sections.RankerPreprocessing()


class TrainerSettings(Seeded):
    warm_starts: NonNegativeInt = 6
    """How many runs in a row may continue from the bundle before. Then one starts from scratch."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """What trains the networks. `auto` takes a GPU if there is one, and `gpu` insists on one."""


class CandidateTrainerSettings(CandidateFeatures, TrainerSettings):
    candidate: sections.Candidate = sections.Candidate()
    serving: sections.Rewatching = sections.Rewatching()


class RankerTrainerSettings(RankerFeatures, TrainerSettings):
    ranker: sections.Ranker = sections.Ranker()


class SourceSettings(Settings):
    serving: sections.Sources = sections.Sources()


class BlendSettings(CandidateFeatures, SourceSettings, Seeded):
    pass


class ListSettings(CandidateFeatures, RankerFeatures, SourceSettings):
    """All that lists depend on, given the networks. Evaluate has these."""

    ranker: sections.RankerScores = sections.RankerScores()
    serving: sections.Serving = sections.Serving()


class GateSettings(ListSettings):
    gate: sections.Gate = sections.Gate()
