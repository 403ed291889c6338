"""Every setting of a run."""

from typing import Any, Literal, Self

from pydantic import (
    PositiveInt,
    model_validator,
)

from nextwatch.schemas import settings
from nextwatch.schemas.sections import NETWORK_ALONE, Candidate, Ranker, Serving, Split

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
    "serving": {"sources": NETWORK_ALONE},
}


class Config(
    settings.GateSettings,
    settings.BlendSettings,
    settings.RankerTrainerSettings,
    settings.RankerTransformSettings,
    settings.CandidateTrainerSettings,
    settings.CandidateTransformSettings,
    settings.CandidateExamplesSettings,
    settings.ValidateSettings,
    settings.SplitSettings,
    settings.IngestSettings,
    settings.InOutput,
):
    """The settings of every stage, with each section whole, and those of the run itself."""

    split: Split = Split()
    candidate: Candidate = Candidate()
    ranker: Ranker = Ranker()
    serving: Serving = Serving()
    preset: Literal["default", "paper"] = "default"
    """`paper` sets the method as published. Settings that are given still win."""
    keep: PositiveInt | Literal["all"] = "all"
    """How many runs and bundles are left when a run ends. The live bundle always is."""
    private: bool = True
    """Whether a local output is closed to those who cannot read the logs."""
    beam: list[str] = []
    """Options for every Beam job, such as `--runner=FlinkRunner`."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("preset") != "paper":
            return given
        return given | {
            section: preset | given.get(section, {})
            for section, preset in PAPER_PRESET.items()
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
