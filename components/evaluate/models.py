"""What a run has trained so far, loaded as serving would use it."""

from functools import partial
from pathlib import Path

from nextwatch.components.trainer.layout import SAVED_MODEL_FOLDER
from nextwatch.features.log_store import LogStore
from nextwatch.models.blend.model import Blend
from nextwatch.models.candidate.video_vectors import read_taste_columns, read_vectors, read_videos
from nextwatch.models.index import ExactIndex
from nextwatch.schemas.settings import CandidateFeatures, SourceSettings
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.sources.network import NetworkSource, user_vectors
from nextwatch.serving.sources.stored import read_corpus, read_sources
from nextwatch.storage.files import local_for_reading


def load_network(model: Path) -> ExportedNetwork:
    with local_for_reading(model / SAVED_MODEL_FOLDER) as folder:
        return ExportedNetwork.load(folder)


def exact_network(store: LogStore, model: Path, counts: Path) -> NetworkSource:
    """Searches every video, so that the model is judged apart from the index."""
    queries = partial(user_vectors, load_network(model), store.config.require(CandidateFeatures))
    corpus, index = read_corpus(counts, store.catalogue), ExactIndex(read_vectors(model))
    return NetworkSource(queries, index, read_videos(model), corpus, read_taste_columns(model))


def trained_funnel(
    network: NetworkSource, store: LogStore, counts: Path, blend: Path | None = None
) -> Funnel:
    """Without a ranker. No user is scored by a part of the blend that learned from them."""
    config = store.config.require(SourceSettings)
    sources = read_sources(counts, config.serving.sources, network, config)
    return Funnel(network.corpus, sources, Blend.read(blend) if blend else None, cross_fitted=True)
