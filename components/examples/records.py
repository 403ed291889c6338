"""Arrow batches to gzipped TFRecords of tf.train.Example."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform.tf_metadata import schema_utils
from tfx_bsl.coders import example_coder

from nextwatch.schemas.features import Feature, Kind

_BOUNDS = {
    "example_age": (0, math.inf),
    "weight": (1, math.inf),
    "clicked": (0, 1),
    "watch_time": (0, math.inf),
}


def feature_spec(fields: Sequence[Feature]) -> dict[str, object]:
    return {
        field.name: tf.io.VarLenFeature(tf.string)
        if field.kind.is_list
        else tf.io.FixedLenFeature([], tf.float32 if field.kind is Kind.NUMBER else tf.string)
        for field in fields
    }


def example_schema(fields: Sequence[Feature]) -> schema_pb2.Schema:
    schema = schema_utils.schema_from_feature_spec(feature_spec(fields))
    for feature in schema.feature:
        if bounds := _BOUNDS.get(feature.name):
            feature.float_domain.min, feature.float_domain.max = bounds
    return schema


def encode(columns: Mapping[str, pa.Array]) -> list[bytes]:
    """Serialises a whole batch in C++."""
    batch = pa.record_batch({name: _as_lists(values) for name, values in columns.items()})
    return list(example_coder.RecordBatchToExamples(batch))


class RecordWriter(tf.io.TFRecordWriter):
    def __init__(self, file: Path) -> None:
        # Higher levels cost more than everything else in the job, and save little.
        super().__init__(str(file), tf.io.TFRecordOptions("GZIP", compression_level=1))
        self.count = 0

    def write_all(self, records: Sequence[bytes]) -> None:
        for record in records:
            self.write(record)
        self.count += len(records)


def _as_lists(values: pa.Array) -> pa.Array:
    if not pa.types.is_large_list(values.type):
        values = pa.FixedSizeListArray.from_arrays(values, 1)
    is_text = pa.types.is_string(values.type.value_type)
    return values.cast(pa.large_list(pa.large_binary() if is_text else pa.float32()))
