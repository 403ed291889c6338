"""Builds and trains one network from its examples and TF-Transform's graph."""

import logging
from collections.abc import Mapping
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
from numpy.typing import NDArray

from nextwatch.components.examples.layout import split_files
from nextwatch.components.trainer.batches import transformed_batches
from nextwatch.components.trainer.export import ServingModule
from nextwatch.components.trainer.warm_start import KEPT, MOST_NEW, WarmStart, recipe
from nextwatch.errors import InputError, RefusedError
from nextwatch.models.model import Model
from nextwatch.models.network import Materials, Network, counts
from nextwatch.models.sizes import batch_size
from nextwatch.models.training.devices import training_device
from nextwatch.models.training.loop import TrainingLoop
from nextwatch.models.training.state import restore_state
from nextwatch.models.training.tensorflow_backend import TensorFlowBackend
from nextwatch.models.training.training_set import TrainingSet
from nextwatch.schemas.features import ATTRIBUTE_SPACE, EXAMPLE_AGE, VIDEO_SPACE, ExampleSpec
from nextwatch.schemas.settings import (
    TrainerSettings,
)
from nextwatch.schemas.summary import Origin, Sizes, TrainingSummary, Window
from nextwatch.schemas.vocabulary import read_vocabulary

FEWEST_REFRESH_STEPS = 50


@dataclass(frozen=True)
class Trained:
    loop: TrainingLoop
    module: ServingModule
    summary: TrainingSummary
    ids: dict[str, pa.Array]
    """Of each table's rows, from row 1."""

    @property
    def model(self) -> Model:
        return self.loop.training_step.model


@dataclass(frozen=True)
class NetworkTrainer:
    """One network's examples, from which any number of models can be trained."""

    network: Network
    spec: ExampleSpec
    folder: Path
    """Of the examples."""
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
        batches = transformed_batches(
            split_files(self.folder, "train"), self.spec, self.transform_layer
        )
        return TrainingSet(
            batches,
            self.scratch,
            [field.name for field in self.spec.targets if field != EXAMPLE_AGE],
        )

    @cached_property
    def targets(self) -> Mapping[str, NDArray[Any]]:
        return self.network.targets(self.examples.targets, self.vocabularies, self.folder)

    @cached_property
    def window(self) -> Window:
        return Window.read(self.folder)

    def train(self, config: TrainerSettings, warm: WarmStart | str = "") -> Trained:
        """Continues from a `warm` start, or else starts from scratch for the reason given."""
        if isinstance(warm, WarmStart):
            new = self.examples.targets["age"] <= warm.new_days
            if new.mean() <= MOST_NEW:
                loop, ids, sizes = self._restored(config, warm.state, KEPT)
                loop.carry_on(new, warm.origin.passes)
                return self._finished(loop, ids, sizes, warm.origin)
            warm = f"{new.mean():.0%} of the examples are new"
        loop, ids = self.untrained(config, sizes := self._sizes(config))
        loop.train()
        start = "from scratch" + (warm and f", since {warm}")
        origin = Origin(start=start, recipe=recipe(self.spec, config), passes=loop.passes)
        return self._finished(loop, ids, sizes, origin)

    def refresh(self, config: TrainerSettings, state: Path) -> Trained:
        """One gentle pass, from the network that was evaluated."""
        loop, ids, sizes = self._restored(config, state)
        loop.catch_up(np.ones(len(self.examples), np.bool_), FEWEST_REFRESH_STEPS)
        origin = TrainingSummary.read(state).origin
        origin.start = "from the evaluated network"
        return self._finished(loop, ids, sizes, origin)

    def untrained(
        self, config: TrainerSettings, sizes: Sizes | None = None
    ) -> tuple[TrainingLoop, dict[str, pa.Array]]:
        """A model that is ready to be trained, and the ids of each of its tables."""
        keras.utils.set_random_seed(config.seed)
        settings, device = self.network.settings(config), training_device(config.device)
        backend = TensorFlowBackend(device)
        logging.info("Training the %s network on %s", self.network.name, backend.name)
        with tf.device(device):
            model, ids = self._build(config, sizes or self._sizes(config))
            size = batch_size(settings, len(self.targets["age"]))
            return TrainingLoop(model, self.examples, settings, size, config.seed, backend), ids

    def _restored(
        self, config: TrainerSettings, state: Path, kept: float = 1
    ) -> tuple[TrainingLoop, dict[str, pa.Array], Sizes]:
        sizes = TrainingSummary.read(state).sizes
        loop, ids = self.untrained(config, sizes)
        restore_state(state, loop.training_step.model, ids, kept)
        return loop, ids, sizes

    def _finished(
        self, loop: TrainingLoop, ids: dict[str, pa.Array], sizes: Sizes, origin: Origin
    ) -> Trained:
        model = loop.training_step.model
        tables = (table.values for table in model.embeddings.tables.values())
        if not all(np.isfinite(own.sum()) for own in (*model.layers.get_weights(), *tables)):
            raise RefusedError(f"training diverged; lower {self.network.name}.learning_rate")
        summary = TrainingSummary(
            sizes=sizes,
            examples=len(self.examples),
            steps=loop.steps,
            seconds=loop.seconds,
            examples_per_second=loop.examples_per_second,
            device=loop.training_step.backend.name,
            vocabularies=counts(self.vocabularies),
            checks=loop.checks,
            cutoff=self.window.cutoff,
            origin=origin,
        )
        module = ServingModule(model, self.spec, self.transform_layer)
        return Trained(loop, module, summary, ids)

    def _sizes(self, config: TrainerSettings) -> Sizes:
        known = counts(self.vocabularies)
        for field in self.spec.spaces.get(ATTRIBUTE_SPACE, ()):
            own = pc.starts_with(self.vocabularies[ATTRIBUTE_SPACE], field.token_prefix)
            known[field.name] = own.true_count
        return self.network.sizes(config, known, len(self.examples))

    def _build(self, config: TrainerSettings, sizes: Sizes) -> tuple[Model, dict[str, pa.Array]]:
        """An untrained model, and the ids of each of its tables."""
        features = [
            replace(f, width=sizes.widths[f.name]) if f.space == ATTRIBUTE_SPACE else f
            for f in self.spec.features
            if f.name not in self.network.settings(config).without
        ]
        if not features:
            raise InputError(f"{self.network.name}.without leaves no feature")
        spaces = {VIDEO_SPACE} | {feature.space for feature in features}
        ids = {space: known for space, known in self.vocabularies.items() if space in spaces}
        return self.network.build(
            config, Materials(features, ids, self.targets, sizes, self.folder)
        )
