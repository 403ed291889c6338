"""The ranker, as the stages see it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Ints
from nextwatch.errors import InputError
from nextwatch.features.moments import Moments
from nextwatch.features.pages import holdout_impressions, training_impressions
from nextwatch.features.split import impression_cutoffs
from nextwatch.features.timelines import Timelines
from nextwatch.models.network import ExampleMoments, Ids, Materials, Network, counts
from nextwatch.models.ranker.objectives import OBJECTIVES
from nextwatch.models.sizes import ranker_sizes
from nextwatch.schemas.features import ExampleSpec, ranker_examples
from nextwatch.schemas.settings import (
    RankerFeatures,
    RankerTrainerSettings,
    RankerTransformSettings,
    Settings,
)
from nextwatch.schemas.summary import LogsSummary, Sizes, Window

if TYPE_CHECKING:
    from nextwatch.models.model import Model


class RankerNetwork(Network):
    name = "ranker"
    tables = ("watches", "impressions")
    examples_settings = RankerFeatures
    transform_settings = RankerTransformSettings
    trainer_settings = RankerTrainerSettings

    def spec(self, config: Settings) -> ExampleSpec:
        spec = ranker_examples(config.require(RankerFeatures))
        outcomes = (field for objective in OBJECTIVES for field in objective.outcomes)
        return replace(spec, targets=(*spec.targets, *outcomes))

    def cutoffs(self, timelines: Timelines, window: Window) -> Ints:
        return impression_cutoffs(timelines, window)

    def moments(self, timelines: Timelines, window: Window, *, whole: bool) -> ExampleMoments:
        ends = self.cutoffs(timelines, window)
        held_out = holdout_impressions(timelines, ends, window.as_of)
        return ExampleMoments(training_impressions(timelines, ends), held_out)

    def expected_examples(self, config: Settings, logs: LogsSummary, window: Window) -> int:
        return logs.tables["impressions"].rows

    def counted(self, ids: pa.Table, at: Moments) -> pa.Table:
        """As in the paper, the clicked ones."""
        return ids.filter(at.rows["clicked"])

    def sizes(self, config: Settings, vocabularies: Mapping[str, int], examples: int) -> Sizes:
        return ranker_sizes(config.require(RankerTrainerSettings), vocabularies, examples)

    def build(self, config: Settings, materials: Materials) -> tuple["Model", Ids]:
        from nextwatch.models.ranker.model import RankerModel

        features, ids, targets = materials.features, materials.ids, materials.targets
        if not np.any(targets["watch_time"] > 0):
            raise InputError(
                "impressions: no click before the hold-out has a watch time to train the ranker "
                "on; check impressions.clicked and watch_time, or leave impressions out"
            )
        config = config.require(RankerTrainerSettings)
        return RankerModel(features, counts(ids), targets, materials.sizes, config), ids
