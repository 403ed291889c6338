"""The Transform stage.

The stock component would decode each record and write a transformed copy. This one gives
TF-Transform the examples' digest, and writes only the graph, in the stock layout. The trainer and
the exported models apply that graph.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import apache_beam as beam
import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform.beam as tft_beam
from tensorflow_transform.tf_metadata import dataset_metadata, metadata_io, schema_utils
from tfx.types.standard_artifacts import Examples, TransformGraph
from tfx_bsl.tfxio import tf_example_record

from nextwatch.arrays.columns import lists
from nextwatch.components.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.examples.digest import whole_digest
from nextwatch.components.examples.records import example_schema, feature_spec
from nextwatch.components.transform.preprocessing import Preprocessing, Tensors
from nextwatch.models.networks import NETWORKS
from nextwatch.models.training.devices import hide_gpus
from nextwatch.storage.files import is_remote, local_for_writing, to_path


@component(use_beam=True)
def transform(
    examples: InputArtifact[Examples],
    transform_graph: OutputArtifact[TransformGraph],
    settings: Parameter[str],
    network: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    hide_gpus()  # A run that trains in this process has claimed them by now.
    config = NETWORKS[network].transform_settings.model_validate_json(settings)
    preprocessing = Preprocessing(NETWORKS[network], config)
    if is_remote(transform_graph.uri):
        # TF-Transform's workers share files through TensorFlow, which has no S3. The job is small.
        beam_pipeline = beam.Pipeline(argv=["--runner=FnApiRunner"])
    with local_for_writing(to_path(transform_graph.uri)) as folder:
        folder.mkdir(exist_ok=True)
        analyse(beam_pipeline, preprocessing, to_path(examples.uri), folder)


def analyse(
    pipeline: beam.Pipeline, preprocessing: Preprocessing, examples: Path, folder: Path
) -> None:
    fields, analysed = preprocessing.spec.fields, preprocessing.analysed
    everything = schema_utils.schema_from_feature_spec(feature_spec(fields) | analysed)
    source = tf_example_record.TFExampleBeamRecord("tfrecord_gzip", ["nextwatch"], everything)
    adapter = source.Project(list(analysed)).TensorAdapterConfig()
    schema = adapter.arrow_schema

    @tf.autograph.experimental.do_not_convert
    def preprocessing_fn(raw: Tensors) -> Tensors:
        return preprocessing(raw)

    def one_record(_: bytes) -> pa.RecordBatch:
        values = preprocessing.analysed_values(whole_digest(examples))
        columns = {name: lists(own, np.array([len(own)])) for name, own in values.items()}
        return pa.record_batch([columns[f.name].cast(f.type) for f in schema], schema=schema)

    # In place of the coder that TFDV registers, which a worker could not import.
    beam.coders.registry.register_coder(pa.RecordBatch, beam.coders.PickleCoder)
    with TemporaryDirectory(dir=folder) as scratch, tft_beam.Context(scratch), pipeline:
        # In one task, since a shuffle would copy a million ids many times over.
        record = pipeline | beam.Impulse() | beam.Map(one_record)
        graph = (record, adapter) | tft_beam.AnalyzeDataset(preprocessing_fn)
        _ = graph | tft_beam.WriteTransformFn(str(folder))
    raw = dataset_metadata.DatasetMetadata(example_schema(fields))
    metadata_io.write_metadata(raw, str(folder / "metadata"))
