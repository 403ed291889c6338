"""What a run has trained so far, loaded as serving would use it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from nextwatch.components.trainer.layout import SAVED_MODEL_FOLDER
from nextwatch.features.log_store import LogStore
from nextwatch.features.moments import Moments
from nextwatch.models.blend.model import Blend
from nextwatch.models.candidate.video_vectors import read_vectors
from nextwatch.models.index import ExactIndex, Vectors
from nextwatch.schemas.settings import CandidateFeatures, SourceSettings
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.network_vectors import NetworkVectors
from nextwatch.serving.sources.network import NetworkSource, user_vectors
from nextwatch.serving.sources.stored import StoredSources
from nextwatch.storage.files import local_for_reading


def load_network(model: Path) -> ExportedNetwork:
    with local_for_reading(model / SAVED_MODEL_FOLDER) as folder:
        return ExportedNetwork.load(folder)


@dataclass(frozen=True)
class TrainedParts:
    store: LogStore
    candidate: Path
    counts: Path
    blend: Path | None = None

    @cached_property
    def sources(self) -> StoredSources:
        return StoredSources(self.counts, self.store.catalogue)

    def network(self, end: int | None = None) -> NetworkSource:
        """Searches every video, so that the model is judged apart from the index."""
        return self._vectors.source(self._queries, self.sources.corpus(end))

    def funnel(self, end: int | None = None) -> Funnel:
        """At the start of the hold-out, or as updated at `end`, and without a ranker.

        No user is scored by a part of the blend that learned from them.
        """
        config, network = self.store.config.require(SourceSettings), self.network(end)
        sources = self.sources.served(config.serving.sources, network, config)
        blend = Blend.read(self.blend) if self.blend else None
        return Funnel(network.corpus, sources, blend, cross_fitted=True)

    @cached_property
    def _queries(self) -> Callable[[Moments], Vectors]:
        config = self.store.config.require(CandidateFeatures)
        return partial(user_vectors, load_network(self.candidate), config)

    @cached_property
    def _vectors(self) -> NetworkVectors:
        return NetworkVectors.read(self.candidate, ExactIndex(read_vectors(self.candidate)))
