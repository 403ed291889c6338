"""The Ingest stage."""

import apache_beam as beam

from nextwatch.components.annotations import (
    BeamComponentParameter,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import Logs
from nextwatch.components.ingest.job import ingest_logs
from nextwatch.schemas.settings import IngestSettings
from nextwatch.storage.files import to_path


@component(use_beam=True)
def ingest(
    logs: OutputArtifact[Logs],
    settings: Parameter[str],
    as_of: Parameter[str] = "",
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    ingest_logs(
        beam_pipeline, IngestSettings.model_validate_json(settings), to_path(logs.uri), as_of
    )
