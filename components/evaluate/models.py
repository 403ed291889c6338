"""Trained models, loaded as serving would use them."""

from pathlib import Path

from nextwatch.components.trainer.layout import SAVED_MODEL_FOLDER
from nextwatch.models.index import ExactIndex
from nextwatch.schemas.settings import CandidateFeatures
from nextwatch.schemas.storage import fetched
from nextwatch.serving.network import Network
from nextwatch.serving.retrieval import Retriever
from nextwatch.serving.video_vectors import read_vectors, read_videos


def load_network(model: Path) -> Network:
    with fetched(model / SAVED_MODEL_FOLDER) as folder:
        return Network.load(folder)


def exact_retriever(model: Path, config: CandidateFeatures) -> Retriever:
    """Searches every video, so that the model is judged apart from the index."""
    index = ExactIndex(read_vectors(model))
    return Retriever.of_network(load_network(model), index, read_videos(model), config)
