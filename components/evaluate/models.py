"""Trained models, loaded as serving would use them."""

from pathlib import Path

from nextwatch.components.trainer.layout import SAVED_MODEL_FOLDER
from nextwatch.models.candidate.video_vectors import read_vectors, read_videos
from nextwatch.models.index import ExactIndex
from nextwatch.schemas.settings import CandidateFeatures
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.retrieval import Retriever
from nextwatch.storage.files import local_for_reading


def load_network(model: Path) -> ExportedNetwork:
    with local_for_reading(model / SAVED_MODEL_FOLDER) as folder:
        return ExportedNetwork.load(folder)


def exact_retriever(model: Path, config: CandidateFeatures) -> Retriever:
    """Searches every video, so that the model is judged apart from the index."""
    index = ExactIndex(read_vectors(model))
    return Retriever.of_network(load_network(model), index, read_videos(model), config)
