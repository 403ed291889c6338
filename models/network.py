"""What the stages need to know of a network, so that none of them asks which it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa
from numpy.typing import NDArray

from nextwatch.arrays.columns import Ints
from nextwatch.features.moments import Moments
from nextwatch.features.timelines import Timelines
from nextwatch.schemas.features import ExampleSpec, Feature
from nextwatch.schemas.sections import NetworkSettings
from nextwatch.schemas.settings import Settings, TrainerSettings
from nextwatch.schemas.summary import LogsSummary, Sizes, Window

if TYPE_CHECKING:
    from nextwatch.models.model import Model

Targets = Mapping[str, NDArray[Any]]
"""What every training example is trained towards, by field."""
Ids = dict[str, pa.Array]
"""By table, the id of each row from row 1."""


@dataclass(frozen=True)
class ExampleMoments:
    """Those of some users."""

    train: Moments
    held_out: Moments
    labels: pa.ChunkedArray | None = None
    """Every video that could have been a label, if the vocabulary counts those."""


@dataclass(frozen=True)
class Materials:
    """What a model is built from."""

    features: Sequence[Feature]
    ids: Ids
    targets: Targets
    sizes: Sizes
    examples: Path


class Network(ABC):
    """Its examples, features, model and loss. Only `build` loads TensorFlow."""

    name: ClassVar[str]
    """Also that of its section of the config."""
    tables: ClassVar[tuple[str, ...]]
    """The events that its examples are made from."""
    examples_settings: ClassVar[type[Settings]]
    transform_settings: ClassVar[type[Settings]]
    trainer_settings: ClassVar[type[TrainerSettings]]

    def settings(self, config: TrainerSettings) -> NetworkSettings:
        section: NetworkSettings = getattr(config, self.name)
        return section

    def vocabulary_size(self, config: Settings) -> int:
        return int(getattr(config, self.name).vocabulary)

    def scales_by_range(self, config: Settings) -> bool:
        """Whether its numbers are scaled by their least and greatest, in place of quantiles."""
        return False

    def counted(self, ids: pa.Table, at: Moments) -> pa.Table:
        """Those of the examples' `ids` that count towards the vocabularies."""
        return ids

    def targets(self, of_records: Targets, ids: Ids, examples: Path) -> Targets:
        """Of the whole window, though a refresh has records of only a part."""
        return of_records

    @abstractmethod
    def spec(self, config: Settings) -> ExampleSpec:
        """What its examples hold."""

    @abstractmethod
    def cutoffs(self, timelines: Timelines, window: Window) -> Ints:
        """Where each user's hold-out starts."""

    @abstractmethod
    def moments(self, timelines: Timelines, window: Window, *, whole: bool) -> ExampleMoments:
        """Which become examples. With `whole`, the hold-out is trained on too."""

    @abstractmethod
    def expected_examples(self, config: Settings, logs: LogsSummary, window: Window) -> int:
        """Roughly, before any is made."""

    @abstractmethod
    def sizes(self, config: Settings, vocabularies: Mapping[str, int], examples: int) -> Sizes: ...

    @abstractmethod
    def build(self, config: Settings, materials: Materials) -> tuple["Model", Ids]:
        """An untrained model, and the ids of each of its tables."""


def counts(ids: Mapping[str, pa.Array]) -> dict[str, int]:
    return {space: len(known) for space, known in ids.items()}
