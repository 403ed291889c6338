"""What is where in an Examples artifact. Needs no TensorFlow."""

from pathlib import Path

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from nextwatch.storage.files import children

SCHEMA_FILE = "schema.pbtxt"


def read_schema(examples: Path) -> schema_pb2.Schema:
    return text_format.Parse((examples / SCHEMA_FILE).read_text(), schema_pb2.Schema())


def split_folder(examples: Path, split: str) -> Path:
    return examples / f"Split-{split}"


def shard_file(examples: Path, split: str, shard: int) -> Path:
    return split_folder(examples, split) / f"part-{shard:05d}.tfrecord.gz"


def split_files(examples: Path, split: str) -> list[Path]:
    return [file for file in children(split_folder(examples, split)) if file.suffix == ".gz"]
