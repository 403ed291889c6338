"""The candidate network, as the stages see it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from nextwatch.arrays.columns import Ints
from nextwatch.arrays.ids import IdIndex
from nextwatch.features.descriptors import days_online, descriptors, new_videos
from nextwatch.features.labels import holdout_labels, training_labels
from nextwatch.features.split import cutoffs, watches_before, window_ends
from nextwatch.features.timelines import Timelines
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.candidate.label_log import read_labels
from nextwatch.models.network import ExampleMoments, Ids, Materials, Network, Targets, counts
from nextwatch.models.sizes import candidate_sizes
from nextwatch.schemas.features import VIDEO_SPACE, ExampleSpec, candidate_examples
from nextwatch.schemas.settings import (
    CandidateExamplesSettings,
    CandidateFeatures,
    CandidateTrainerSettings,
    CandidateTransformSettings,
    Settings,
)
from nextwatch.schemas.summary import ExamplesSummary, LogsSummary, Sizes, Window

if TYPE_CHECKING:
    from nextwatch.models.model import Model


class CandidateNetwork(Network):
    name = "candidate"
    tables = ("watches", "searches")
    examples_settings = CandidateExamplesSettings
    transform_settings = CandidateTransformSettings
    trainer_settings = CandidateTrainerSettings

    def spec(self, config: Settings) -> ExampleSpec:
        return candidate_examples(config.require(CandidateFeatures))

    def cutoffs(self, timelines: Timelines, window: Window) -> Ints:
        return cutoffs(timelines, window)

    def moments(self, timelines: Timelines, window: Window, *, whole: bool) -> ExampleMoments:
        ends = window_ends(timelines, window, whole=whole)
        train, held_out = training_labels(timelines, ends), holdout_labels(timelines, ends)
        return ExampleMoments(train, held_out, watches_before(timelines, ends)["video"])

    def expected_examples(self, config: Settings, logs: LogsSummary, window: Window) -> int:
        examples = config.require(CandidateFeatures).examples
        if examples.per_user == "all":
            return window.training_watches
        most = logs.users * examples.per_user
        return most if examples.repeat else min(window.training_watches, most)

    def scales_by_range(self, config: Settings) -> bool:
        return config.require(CandidateTransformSettings).candidate.scaling == "min-max"

    def targets(self, of_records: Targets, ids: Ids, examples: Path) -> Targets:
        return read_labels(examples, ids[VIDEO_SPACE]) | {"weight": of_records["weight"]}

    def sizes(self, config: Settings, vocabularies: Mapping[str, int], examples: int) -> Sizes:
        return candidate_sizes(config.require(CandidateTrainerSettings), vocabularies, examples)

    def build(self, config: Settings, materials: Materials) -> tuple["Model", Ids]:
        from nextwatch.models.candidate.model import OUTPUT_SPACE, CandidateModel, VideoFacts
        from nextwatch.models.embeddings.embeddings import descriptor_space

        config, videos = config.require(CandidateTrainerSettings), materials.ids[VIDEO_SPACE]
        shared, facts = videos[:0], None
        if config.candidate.descriptors:
            catalogue = Catalogue.read(materials.examples)
            end = ExamplesSummary.read(materials.examples).end
            new = new_videos(catalogue, end)
            unwatched = new.filter(IdIndex(videos).rows(new) < 0)
            # Beyond the vocabulary's limit, or a full one would keep every upload out.
            videos = pa.concat_arrays([videos, unwatched[: config.candidate.vocabulary]])
            shared, described = descriptors(catalogue, videos)
            facts = VideoFacts(described, days_online(catalogue, videos, end))

        ids, features, targets = (
            materials.ids | {VIDEO_SPACE: videos},
            materials.features,
            materials.targets,
        )
        model = CandidateModel(features, counts(ids), targets, materials.sizes, config, facts)
        descriptor_tables = map(descriptor_space, (VIDEO_SPACE, OUTPUT_SPACE))
        return model, ids | {OUTPUT_SPACE: videos} | dict.fromkeys(descriptor_tables, shared)
