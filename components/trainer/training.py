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

from nextwatch.components.examples.label_log import read_labels
from nextwatch.components.examples.layout import split_files
from nextwatch.components.trainer.export import ServingModule
from nextwatch.components.trainer.fitting import Fitting
from nextwatch.components.trainer.state import restore_state
from nextwatch.components.trainer.training_set import TrainingSet, transformed_batches
from nextwatch.components.trainer.warm_start import KEPT, MOST_NEW, WarmStart, recipe
from nextwatch.features.catalogue import Catalogue
from nextwatch.features.descriptors import days_online, descriptors, new_videos
from nextwatch.features.ids import IdIndex
from nextwatch.models.candidate_model import OUTPUT_SPACE, CandidateModel, VideoFacts
from nextwatch.models.devices import describe, training_devices
from nextwatch.models.embeddings import descriptor_space
from nextwatch.models.model import Model
from nextwatch.models.ranking_model import RankingModel
from nextwatch.models.sizes import batch_size, candidate_sizes, ranker_sizes
from nextwatch.schemas.errors import InputError, RefusedError
from nextwatch.schemas.features import ATTRIBUTE_SPACE, VIDEO_SPACE, ExampleSpec
from nextwatch.schemas.sections import Candidate
from nextwatch.schemas.settings import (
    CandidateTrainerSettings,
    RankerTrainerSettings,
    TrainerSettings,
)
from nextwatch.schemas.summary import ExamplesSummary, Origin, Sizes, TrainingSummary, Window
from nextwatch.schemas.vocabulary import read_vocabulary

FEWEST_REFRESH_STEPS = 50


@dataclass(frozen=True)
class Trained:
    fitting: Fitting
    module: ServingModule
    summary: TrainingSummary
    ids: dict[str, pa.Array]
    """Of each table's rows, from row 1."""


@dataclass(frozen=True)
class Training:
    """One stage's examples, from which any number of models can be trained."""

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
        return TrainingSet(batches, self.scratch)

    @cached_property
    def targets(self) -> Mapping[str, NDArray[Any]]:
        """Of the whole window, though a refresh has records of only a part."""
        if self.spec.stage == "ranker":
            return self.examples.targets
        labels = read_labels(self.folder, self.vocabularies[VIDEO_SPACE])
        return labels | {"weight": self.examples.targets["weight"]}

    @cached_property
    def window(self) -> Window:
        return Window.read(self.folder)

    def train(self, config: TrainerSettings, warm: WarmStart | str = "") -> Trained:
        """Continues from a `warm` start, or else starts from scratch for the reason given."""
        if isinstance(warm, WarmStart):
            new = self.examples.targets["age"] <= warm.new_days
            if new.mean() <= MOST_NEW:
                fitting, ids, sizes = self._restored(config, warm.state, KEPT)
                fitting.carry_on(new, warm.origin.passes)
                return self._finished(fitting, ids, sizes, warm.origin)
            warm = f"{new.mean():.0%} of the examples are new"
        fitting, ids = self.untrained(config, sizes := self._sizes(config))
        fitting.train()
        start = "from scratch" + (warm and f", since {warm}")
        origin = Origin(start=start, recipe=recipe(self.spec, config), passes=fitting.passes)
        return self._finished(fitting, ids, sizes, origin)

    def refresh(self, config: TrainerSettings, state: Path) -> Trained:
        """One gentle pass, from the network that was evaluated."""
        fitting, ids, sizes = self._restored(config, state)
        fitting.catch_up(np.ones(len(self.examples), np.bool_), FEWEST_REFRESH_STEPS)
        origin = TrainingSummary.read(state).origin
        origin.start = "from the evaluated network"
        return self._finished(fitting, ids, sizes, origin)

    def untrained(
        self, config: TrainerSettings, sizes: Sizes | None = None
    ) -> tuple[Fitting, dict[str, pa.Array]]:
        """A model that is ready to be trained, and the ids of each of its tables."""
        if self.spec.stage == "ranker" and not np.any(self.examples.targets["watch_time"] > 0):
            raise InputError(
                "impressions: no click before the hold-out has a watch time to train the ranker "
                "on; check impressions.clicked and watch_time, or leave impressions out"
            )
        keras.utils.set_random_seed(config.seed)
        settings, devices = getattr(config, self.spec.stage), training_devices(config.device)
        logging.info("Training the %s network on %s", self.spec.stage, describe(devices))
        with tf.device(devices[0]):
            model, ids = self._build(config, sizes or self._sizes(config))
            size = batch_size(settings, len(self.targets["age"]))
            return Fitting(model, self.examples, settings, size, config.seed, devices), ids

    def _restored(
        self, config: TrainerSettings, state: Path, kept: float = 1
    ) -> tuple[Fitting, dict[str, pa.Array], Sizes]:
        sizes = TrainingSummary.read(state).sizes
        fitting, ids = self.untrained(config, sizes)
        restore_state(state, fitting.stepper, ids, kept)
        return fitting, ids, sizes

    def _finished(
        self, fitting: Fitting, ids: dict[str, pa.Array], sizes: Sizes, origin: Origin
    ) -> Trained:
        stepper = fitting.stepper
        if not all(np.isfinite(tf.reduce_sum(variable)) for variable in stepper.variables):
            raise RefusedError(f"training diverged; lower {self.spec.stage}.learning_rate")
        summary = TrainingSummary(
            sizes=sizes,
            examples=len(self.examples),
            steps=fitting.steps,
            seconds=fitting.seconds,
            examples_per_second=fitting.examples_per_second,
            device=describe(stepper.devices),
            vocabularies=_counts(self.vocabularies),
            checks=fitting.checks,
            cutoff=self.window.cutoff,
            origin=origin,
        )
        module = ServingModule(stepper.model, self.spec, self.transform_layer)
        return Trained(fitting, module, summary, ids)

    def _sizes(self, config: TrainerSettings) -> Sizes:
        counts = {space: len(ids) for space, ids in self.vocabularies.items()}
        for field in self.spec.spaces.get(ATTRIBUTE_SPACE, ()):
            own = pc.starts_with(self.vocabularies[ATTRIBUTE_SPACE], field.token_prefix)
            counts[field.name] = own.true_count
        if self.spec.stage == "ranker":
            return ranker_sizes(config.require(RankerTrainerSettings), counts, len(self.examples))
        return candidate_sizes(config.require(CandidateTrainerSettings), counts, len(self.examples))

    def _build(self, config: TrainerSettings, sizes: Sizes) -> tuple[Model, dict[str, pa.Array]]:
        """An untrained model, and the ids of each of its tables."""
        features = [
            replace(f, width=sizes.widths[f.name]) if f.space == ATTRIBUTE_SPACE else f
            for f in self.spec.features
            if f.name not in getattr(config, self.spec.stage).without
        ]
        if not features:
            raise InputError(f"{self.spec.stage}.without leaves no feature")
        spaces = {VIDEO_SPACE} | {feature.space for feature in features}
        ids = {space: known for space, known in self.vocabularies.items() if space in spaces}
        targets = self.targets
        if self.spec.stage == "ranker":
            config = config.require(RankerTrainerSettings)
            return RankingModel(features, _counts(ids), targets, sizes, config), ids
        config = config.require(CandidateTrainerSettings)

        videos, shared, facts = self._videos(config.candidate)
        ids[VIDEO_SPACE] = videos
        model = CandidateModel(features, _counts(ids), targets, sizes, config, facts)
        descriptor_tables = map(descriptor_space, (VIDEO_SPACE, OUTPUT_SPACE))
        return model, ids | {OUTPUT_SPACE: videos} | dict.fromkeys(descriptor_tables, shared)

    def _videos(self, settings: Candidate) -> tuple[pa.Array, pa.Array, VideoFacts | None]:
        """The videos to offer, the descriptors that they share, and what is known of each."""
        watched, folder = self.vocabularies[VIDEO_SPACE], self.folder
        if not settings.descriptors:
            return watched, watched[:0], None
        catalogue, end = Catalogue.read(folder), ExamplesSummary.read(folder).end
        new = new_videos(catalogue, end)
        unwatched = new.filter(IdIndex(watched).rows(new) < 0)
        # Beyond the vocabulary's limit, or a full one would keep every upload out.
        videos = pa.concat_arrays([watched, unwatched[: settings.vocabulary]])
        shared, described = descriptors(catalogue, videos)
        return videos, shared, VideoFacts(described, days_online(catalogue, videos, end))


def _counts(ids: Mapping[str, pa.Array]) -> dict[str, int]:
    return {space: len(known) for space, known in ids.items()}
