"""The Ingest stage."""

from pathlib import Path

import apache_beam as beam

from nextwatch.components.annotations import (
    BeamComponentParameter,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import Logs
from nextwatch.components.ingest.job import ingest_logs
from nextwatch.schemas.config import Config


@component(use_beam=True)
def ingest(
    logs: OutputArtifact[Logs],
    settings: Parameter[str],
    fingerprint: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """`fingerprint` stands for the files and our code in TFX's cache key, which covers neither.

    Every other stage is downstream, so a new fingerprint reruns them all.
    """
    ingest_logs(beam_pipeline, Config.model_validate_json(settings), Path(logs.uri))
