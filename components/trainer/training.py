"""Builds and trains one network from its examples and TF-Transform's graph."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import tensorflow_transform as tft

from nextwatch.components.trainer.export import ServingModule
from nextwatch.components.trainer.fitting import NEWEST_SHARE, Fitting
from nextwatch.components.trainer.training_set import TrainingSet, transformed_batches
from nextwatch.components.trainer.warm_start import restore_state
from nextwatch.components.transform.vocabularies import read_vocabulary
from nextwatch.models.candidate_model import CandidateModel
from nextwatch.models.ranking_model import RankingModel
from nextwatch.models.sizes import candidate_sizes, ranker_sizes
from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.features import ATTRIBUTE_SPACE, VIDEO_SPACE, ExampleSpec
from nextwatch.schemas.summary import TrainingSummary

_MODELS = {"candidate": (CandidateModel, candidate_sizes), "ranker": (RankingModel, ranker_sizes)}


@dataclass(frozen=True)
class Trained:
    fitting: Fitting
    module: ServingModule
    summary: TrainingSummary


@dataclass(frozen=True)
class Training:
    """One stage's examples, from which any number of models can be trained."""

    spec: ExampleSpec
    files: list[Path]
    graph: Path
    scratch: Path

    @cached_property
    def transform_layer(self) -> Any:
        return tft.TFTransformOutput(str(self.graph)).transform_features_layer()

    @cached_property
    def vocabularies(self) -> dict[str, pa.Array]:
        return {space: read_vocabulary(self.graph, space) for space in self.spec.spaces}

    @cached_property
    def examples(self) -> TrainingSet:
        batches = transformed_batches(self.files, self.spec, self.transform_layer)
        return TrainingSet(batches, self.scratch)

    def train(self, config: Config, base: Path | None = None) -> Trained:
        """With a `base` model, only catches up from it on the newest examples."""
        settings, examples = getattr(config, self.spec.stage), self.examples
        if self.spec.stage == "ranker" and not np.any(examples.targets["watch_time"] > 0):
            raise InputError(
                "impressions: no click before the hold-out has a watch time to train the ranker "
                "on; check impressions.clicked and watch_time, or leave impressions out"
            )
        features = [f for f in self.spec.features if f.name not in settings.without]
        spaces = {VIDEO_SPACE} | {feature.space for feature in features}
        counts = {space: len(ids) for space, ids in self.vocabularies.items() if space in spaces}
        model_type, choose_sizes = _MODELS[self.spec.stage]
        sizes = choose_sizes(config, counts | self._attribute_counts(), len(examples))
        if base:
            sizes = TrainingSummary.read(base).sizes
        features = [
            replace(f, width=sizes.widths[f.name]) if f.space == ATTRIBUTE_SPACE else f
            for f in features
        ]

        keras.utils.set_random_seed(config.seed)
        model = model_type(features, counts, examples.targets, sizes, config)
        fitting = Fitting(model, examples, settings, config.seed)
        if base:
            is_new = restore_state(base, fitting.stepper, self.vocabularies)
            fitting.catch_up(fitting.newest(NEWEST_SHARE) | is_new[examples.targets["label"]])
        else:
            fitting.train()
        if not all(np.isfinite(variable.numpy()).all() for variable in fitting.stepper.variables):
            raise InputError(f"training diverged; lower {self.spec.stage}.learning_rate")

        summary = TrainingSummary(
            sizes=sizes,
            examples=len(examples),
            steps=fitting.steps,
            examples_per_second=fitting.examples_per_second,
            device="GPU" if tf.config.list_logical_devices("GPU") else "CPU",
            vocabularies=counts,
            checks=fitting.checks,
        )
        return Trained(fitting, ServingModule(model, self.spec, self.transform_layer), summary)

    def _attribute_counts(self) -> dict[str, int]:
        """How many of the shared vocabulary's values each attribute has."""
        return {
            field.name: pc.starts_with(
                self.vocabularies[ATTRIBUTE_SPACE], f"{field.name}="
            ).true_count
            for field in self.spec.spaces.get(ATTRIBUTE_SPACE, ())
        }
