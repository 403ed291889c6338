"""Arrow batches to gzipped TFRecords of tf.train.Example, and back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform.tf_metadata import schema_utils
from tfx_bsl.coders import example_coder

from nextwatch.schemas.features import Feature, Kind
from nextwatch.schemas.storage import children, fetched

SCHEMA_FILE = "schema.pbtxt"
_BOUNDS = {
    "example_age": (0, math.inf),
    "weight": (1, math.inf),
    "clicked": (0, 1),
    "watch_time": (0, math.inf),
}
_GZIP_MAGIC = b"\x1f\x8b\x08"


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


def read_schema(examples: Path) -> schema_pb2.Schema:
    return text_format.Parse((examples / SCHEMA_FILE).read_text(), schema_pb2.Schema())


def split_folder(examples: Path, split: str) -> Path:
    return examples / f"Split-{split}"


def split_files(examples: Path, split: str) -> list[Path]:
    return [file for file in children(split_folder(examples, split)) if file.suffix == ".gz"]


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


def serialized(file: Path, batch_size: int) -> tf.data.Dataset:
    """Batches of the records in a plain or gzipped file."""
    return tf.data.TFRecordDataset(str(file), "GZIP" if is_gzip(file) else "").batch(batch_size)


def is_gzip(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC


def decoded(file: Path, batch_size: int) -> Iterator[pa.RecordBatch]:
    """Every column is a list column."""
    decoder = example_coder.ExamplesToRecordBatchDecoder()
    with fetched(file) as local:
        for records in serialized(local, batch_size):
            yield decoder.DecodeBatch(records.numpy().tolist())


def _as_lists(values: pa.Array) -> pa.Array:
    if not pa.types.is_large_list(values.type):
        values = pa.FixedSizeListArray.from_arrays(values, 1)
    is_text = pa.types.is_string(values.type.value_type)
    return values.cast(pa.large_list(pa.large_binary() if is_text else pa.float32()))
