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
from nextwatch.logs.forgotten import NOBODY, Forgotten
from nextwatch.schemas.settings import IngestSettings
from nextwatch.storage.files import to_path


@component(use_beam=True)
def ingest(
    logs: OutputArtifact[Logs],
    settings: Parameter[str],
    as_of: Parameter[str] = "",
    forgotten: Parameter[str] = "",
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """`forgotten` is the path of the list of users to leave out, which need not exist."""
    config = IngestSettings.model_validate_json(settings)
    left_out = Forgotten.read(to_path(forgotten)) if forgotten else NOBODY
    ingest_logs(beam_pipeline, config, to_path(logs.uri), as_of, left_out)
