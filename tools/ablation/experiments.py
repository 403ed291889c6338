"""Which variants are trained, and what the paper found for them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from nextwatch.schemas.config import PAPER_PRESET, Config
from nextwatch.schemas.features import NetworkName, candidate_examples

DEPTH = "Depth and features"
LABELS = "Labels"
PER_USER = "Examples per user"
POOLING = "Pooling"
EXAMPLE_AGE = "Example age"
SOFTMAX = "Softmax"
RANKER_LAYERS = "Ranker layers"
RANKER_ABLATIONS = "Ranker ablations"
CANDIDATE_DEFAULT = "Candidate network as configured"
RANKER_DEFAULT = "Ranker as configured"

MAP = "MAP@50"
WEIGHTED_LOSS = "weighted per-user loss"
POPULARITY_ERROR = "error of predicted popularity"
SPEED = "examples per second"

NARROW_WIDTH = 64
"""Stands for the paper's 256 where the config sets no width. Every layer shrinks in proportion."""
_PAPER_WIDTH = 256
_SIZES = ("width", "layers", "negatives", "scaling")
_TABLE_1 = {
    (): 41.6,
    (256,): 36.9,
    (512,): 36.7,
    (1024,): 35.8,
    (512, 256): 35.2,
    (1024, 512): 34.7,
    (1024, 512, 256): 34.6,
}


@dataclass(frozen=True)
class Variant:
    experiment: str
    name: str
    stage: NetworkName
    metric: str
    network: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the stage's settings."""
    examples: Mapping[str, Any] = field(default_factory=dict)
    series: str = ""
    """The column, in an experiment with two dimensions."""
    paper: str = ""
    """The paper's figure, on its own data."""

    def apply(self, config: Config, seed: int) -> Config:
        changes = {self.stage: self.network, "examples": self.examples}
        sections = {name: getattr(config, name).model_copy(update=c) for name, c in changes.items()}
        return config.model_copy(update=sections | {"seed": seed})


def variants(config: Config) -> list[Variant]:
    """All but the last of each stage are the paper's networks, without what the default adds."""
    width = NARROW_WIDTH if config.candidate.width == "auto" else config.candidate.width
    ranker = _ranker_variants(width) if config.has_ranker else ()
    return [*_candidate_variants(config, width), *ranker]


def _as_published(stage: NetworkName) -> dict[str, Any]:
    return {name: value for name, value in PAPER_PRESET[stage].items() if name not in _SIZES}


def _candidate_variants(config: Config, width: int) -> Iterator[Variant]:
    def variant(experiment: str, name: str, metric: str = MAP, **changes: Any) -> Variant:
        plain = {"width": width, "layers": [2 * width, width], "without": []}
        return Variant(
            experiment, name, "candidate", metric, _as_published("candidate") | plain | changes
        )

    for depth in range(5):
        layers = [width << level for level in reversed(range(depth))]
        for series, without in _feature_sets(config).items():
            yield replace(
                variant(DEPTH, _named(layers), layers=layers, without=without), series=series
            )
    for labels in ("future", "held-out"):
        yield replace(variant(LABELS, f"{labels} watch"), examples={"labels": labels})
    fixed = 50 if config.examples.per_user == "all" else config.examples.per_user
    for name, per_user in {f"{fixed} for each user": fixed, "every watch": "all"}.items():
        yield replace(variant(PER_USER, name), examples={"per_user": per_user, "repeat": True})
    for pooling in ("mean", "sum", "max"):
        yield variant(POOLING, pooling, pooling=pooling)
    if config.examples.example_age:
        yield variant(EXAMPLE_AGE, "with example age", POPULARITY_ERROR)
        yield variant(EXAMPLE_AGE, "without", POPULARITY_ERROR, without=["example_age"])
    yield variant(SOFTMAX, "sampled", SPEED)
    yield variant(SOFTMAX, "full", SPEED, negatives="all")
    yield Variant(CANDIDATE_DEFAULT, "as configured", "candidate", MAP)


def _feature_sets(config: Config) -> dict[str, list[str]]:
    """Each set adds to the one before. Gives the features that each leaves out."""
    rest = [feature.name for feature in candidate_examples(config).features]
    sets = {}
    for name, added in [
        ("watches", "history"),
        ("+ searches", "searches"),
        ("+ example age", "example_age"),
    ]:
        if added in rest:
            sets[name] = rest = [feature for feature in rest if feature != added]
    return sets | {"all features": []} if rest else sets


def _ranker_variants(width: int) -> Iterator[Variant]:
    def variant(
        experiment: str, name: str, paper: float, layers: list[int], **changes: Any
    ) -> Variant:
        network = _as_published("ranker") | {"layers": layers, "powers": True} | changes
        return Variant(
            experiment, name, "ranker", WEIGHTED_LOSS, network, paper=f"{paper / 100:.3f}"
        )

    for published, loss in _TABLE_1.items():
        layers = [max(1, layer * width // _PAPER_WIDTH) for layer in published]
        yield variant(RANKER_LAYERS, _named(layers), loss, layers)
    # The paper ablates its largest network, which is the last one above.
    yield variant(RANKER_ABLATIONS, "complete", loss, layers)
    yield variant(RANKER_ABLATIONS, "without powers", loss + 0.2, layers, powers=False)
    yield variant(RANKER_ABLATIONS, "equal weights", loss + 4.1, layers, weighting="equal")
    yield Variant(RANKER_DEFAULT, "as configured", "ranker", WEIGHTED_LOSS)


def _named(layers: list[int]) -> str:
    return "-".join(map(str, layers)) or "no hidden layer"
