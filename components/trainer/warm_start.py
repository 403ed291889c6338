"""Whether a night's training continues from an earlier bundle, and from which."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from nextwatch.bundles.bundle import Bundle
from nextwatch.errors import BrokenBundleError
from nextwatch.models.network import Network
from nextwatch.schemas.features import ExampleSpec
from nextwatch.schemas.manifest import TRAINING_FOLDER
from nextwatch.schemas.settings import TABLES, TrainerSettings
from nextwatch.schemas.summary import Origin, TrainingSummary, Window
from nextwatch.schemas.time import DAY, to_moment

NETWORK_VERSION = 2
"""Raise it with any change after which saved weights would mean something else."""
MOST_NEW = 1 / 3
"""Of the examples. With more, starting from scratch costs little extra."""
KEPT = 0.65
"""Of the saved weights, beside fresh ones. Kept whole, they overfit the examples they have seen."""


@dataclass(frozen=True)
class WarmStart:
    bundle: Bundle
    state: Path
    new_days: float
    """Examples younger than this are new to the network."""
    origin: Origin


def recipe(spec: ExampleSpec, config: TrainerSettings) -> str:
    """The same wherever the files are, and whatever trains."""
    beside = {"device": True, "warm_starts": True}
    settings = config.model_dump_json(exclude=beside | {name: {"path"} for name in TABLES})
    return hashlib.sha256(f"{NETWORK_VERSION} {spec} {settings}".encode()).hexdigest()[:16]


def find_warm_start(
    network: Network, config: TrainerSettings, window: Window, folder: Path | None
) -> WarmStart | str:
    """From the bundle in `folder`, or else why there is none."""
    if not config.warm_starts:
        return "warm_starts is 0"
    if not folder or window.cutoff is None:
        return "no earlier bundle suits"
    try:
        bundle = Bundle.open(folder)
    except BrokenBundleError as error:
        return str(error)
    base, spec = bundle.manifest, network.spec(config)
    if not (state := bundle.folder / TRAINING_FOLDER / network.name).exists():
        return f"{base.version} has no {network.name} weights to continue from"

    earlier = TrainingSummary.read(state)
    if earlier.origin.recipe != recipe(spec, config) or earlier.cutoff is None:
        return f"{base.version} had other settings"
    if earlier.origin.warm_starts >= config.warm_starts:
        return f"{earlier.origin.warm_starts} runs in a row have not"
    origin = Origin(
        start=f"from {base.version}",
        recipe=earlier.origin.recipe,
        warm_starts=earlier.origin.warm_starts + 1,
        passes=earlier.origin.passes,
        base=base.version,
        seen_until=to_moment(base.as_of),
    )
    return WarmStart(bundle, state, (window.cutoff - earlier.cutoff) / DAY, origin)
