"""The Transform stage.

The stock component would read each record in Python and write a transformed copy. This one gives
TF-Transform whole Arrow batches of the analysed fields, and writes only the graph, in the stock
layout. The trainer and the exported models apply that graph.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import apache_beam as beam
import pyarrow as pa
import tensorflow_transform.beam as tft_beam
from tensorflow_transform.tf_metadata import dataset_metadata, metadata_io
from tfx.types.standard_artifacts import Examples, TransformGraph
from tfx_bsl.tfxio import tf_example_record

from nextwatch.components.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.examples.records import decoded, example_schema, split_files
from nextwatch.components.progress import report_progress
from nextwatch.components.transform.preprocessing import Preprocessing
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import example_spec

_RECORDS_AT_ONCE = 32_768


@component(use_beam=True)
def transform(
    examples: InputArtifact[Examples],
    transform_graph: OutputArtifact[TransformGraph],
    settings: Parameter[str],
    stage: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    config = Config.model_validate_json(settings)
    preprocessing = Preprocessing(example_spec(stage, config), config)
    analyse(
        beam_pipeline,
        preprocessing,
        split_files(Path(examples.uri), "train"),
        Path(transform_graph.uri),
    )


def analyse(
    pipeline: beam.Pipeline, preprocessing: Preprocessing, files: list[Path], folder: Path
) -> None:
    fields, analysed = preprocessing.spec.fields, preprocessing.analysed
    schema = example_schema(fields)
    needed = example_schema([field for field in fields if field.name in analysed])
    source = tf_example_record.TFExampleBeamRecord("tfrecord_gzip", ["nextwatch"], schema)

    def batches(file: Path) -> Iterator[pa.RecordBatch]:
        yield from decoded(file, _RECORDS_AT_ONCE, needed)
        report_progress(advance=1, total=len(files) + 1)

    with TemporaryDirectory(dir=folder) as scratch, tft_beam.Context(scratch), pipeline:
        records = pipeline | beam.Create(files) | beam.FlatMap(batches)
        dataset = records, source.Project(analysed).TensorAdapterConfig()
        graph = dataset | tft_beam.AnalyzeDataset(lambda raw: preprocessing(raw))
        _ = graph | tft_beam.WriteTransformFn(str(folder))
    metadata_io.write_metadata(dataset_metadata.DatasetMetadata(schema), str(folder / "metadata"))
