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
from nextwatch.schemas.features import example_spec
from nextwatch.schemas.settings import EXAMPLES_SETTINGS
from nextwatch.schemas.storage import place


@component(use_beam=True)
def make_examples(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    examples: OutputArtifact[Examples],
    settings: Parameter[str],
    stage: Parameter[str],
    whole_window: Parameter[bool] = False,
    totals: InputArtifact[DailyTotals] = None,
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    config = EXAMPLES_SETTINGS[stage].model_validate_json(settings)
    store, span = open_store(config, logs, window, totals)
    spec = example_spec(stage, config)
    job = ExampleJob(spec, store, span, place(examples.uri), bool(whole_window))
    job.run(beam_pipeline)
    examples.split_names = artifact_utils.encode_split_names(job.splits)
