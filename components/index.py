"""The Index stage: ScaNN over the candidate network's video vectors."""

import numpy as np
from tfx.types.standard_artifacts import Model

from nextwatch.components.annotations import (
    InputArtifact,
    OutputArtifact,
    component,
)
from nextwatch.components.artifacts import NearestNeighbours
from nextwatch.components.trainer.layout import USER_VECTORS_FILE
from nextwatch.models.candidate.video_vectors import read_vectors
from nextwatch.models.index import ScannIndex
from nextwatch.storage.files import local_for_reading, local_for_writing, to_path


@component
def build_index(model: InputArtifact[Model], index: OutputArtifact[NearestNeighbours]) -> None:
    folder = to_path(model.uri)
    with local_for_reading(folder / USER_VECTORS_FILE) as users:
        built = ScannIndex.build(read_vectors(folder), np.load(users))
    recall = built.summary.recall
    with local_for_writing(to_path(index.uri)) as local:
        built.save(local)
        del built
        ScannIndex.load(local)  # ScaNN does not notice a write that a full disk cut short.
    index.set_float_custom_property("recall", recall)
