"""The Index stage: ScaNN over the candidate network's video vectors."""

from pathlib import Path

import numpy as np
from tfx.types.standard_artifacts import Model

from nextwatch.components.annotations import (
    InputArtifact,
    OutputArtifact,
    component,
)
from nextwatch.components.artifacts import NearestNeighbours
from nextwatch.components.trainer.run import USER_VECTORS_FILE
from nextwatch.models.index import ScannIndex
from nextwatch.serving.video_vectors import read_vectors


@component
def build_index(model: InputArtifact[Model], index: OutputArtifact[NearestNeighbours]) -> None:
    folder = Path(model.uri)
    built = ScannIndex.build(read_vectors(folder), np.load(folder / USER_VECTORS_FILE))
    built.save(Path(index.uri))
    index.set_float_custom_property("recall", built.summary.recall)
