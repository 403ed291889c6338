"""The Transform stage.

The stock component would read each record in Python and write a transformed copy. This one gives
TF-Transform whole Arrow batches of the analysed fields, and writes only the graph, in the stock
layout. The trainer and the exported models apply that graph.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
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
from nextwatch.components.examples.records import (
    decoded,
    example_schema,
    split_files,
    unchosen_file,
)
from nextwatch.components.progress import report_progress
from nextwatch.components.transform.preprocessing import Preprocessing
from nextwatch.features.arrays import lists
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import UNCHOSEN, example_spec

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
    everything = example_schema([*fields, UNCHOSEN])
    source = tf_example_record.TFExampleBeamRecord("tfrecord_gzip", ["nextwatch"], everything)
    adapter = source.Project([*analysed, UNCHOSEN.name]).TensorAdapterConfig()
    columns = adapter.arrow_schema.names
    needed = example_schema([field for field in fields if field.name in analysed])

    def batches(file: Path) -> Iterator[pa.RecordBatch]:
        unchosen = pa.array([], pa.large_binary())
        if unchosen_file(file).exists():
            unchosen = pq.read_table(unchosen_file(file))["video"].cast(unchosen.type)
        for batch in decoded(file, _RECORDS_AT_ONCE, needed):
            # They ride on the file's first record.
            lengths = np.where(np.arange(len(batch)) == 0, len(unchosen), 0)
            batch = batch.append_column(UNCHOSEN.name, lists(unchosen, lengths))
            yield batch.select(columns)
            unchosen = unchosen[:0]
        report_progress(advance=1, total=len(files) + 1)

    with TemporaryDirectory(dir=folder) as scratch, tft_beam.Context(scratch), pipeline:
        records = pipeline | beam.Create(files) | beam.FlatMap(batches)
        graph = (records, adapter) | tft_beam.AnalyzeDataset(lambda raw: preprocessing(raw))
        _ = graph | tft_beam.WriteTransformFn(str(folder))
    raw = dataset_metadata.DatasetMetadata(example_schema(fields))
    metadata_io.write_metadata(raw, str(folder / "metadata"))
