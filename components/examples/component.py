"""The CandidateExamples and RankerExamples stages."""

import apache_beam as beam
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import Examples

from nextwatch.components.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import DailyTotals, Logs, TimeWindow, open_store
from nextwatch.components.examples.job import ExampleJob
from nextwatch.models.networks import NETWORKS
from nextwatch.storage.files import to_path


@component(use_beam=True)
def make_examples(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    examples: OutputArtifact[Examples],
    settings: Parameter[str],
    network: Parameter[str],
    whole_window: Parameter[bool] = False,
    totals: InputArtifact[DailyTotals] = None,
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    config = NETWORKS[network].examples_settings.model_validate_json(settings)
    store, span = open_store(config, logs, window, totals)
    job = ExampleJob(NETWORKS[network], store, span, to_path(examples.uri), bool(whole_window))
    job.run(beam_pipeline)
    examples.split_names = artifact_utils.encode_split_names(job.splits)
