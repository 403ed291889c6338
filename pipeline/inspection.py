"""Reads TFRecords back for people."""

import gzip
import math
import os
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow_metadata.proto.v0 import schema_pb2

from nextwatch.components.examples.records import SCHEMA_FILE, is_gzip, serialized
from nextwatch.components.transform.preprocessing import network_batch
from nextwatch.schemas.errors import InputError

Record = dict[str, Any]
_RECORDS_AT_ONCE = 512


def read_records(
    files: Sequence[Path], user: str | None, graph: Path | None
) -> Generator[Record, None, None]:
    """Any tf.train.Example files. With TF-Transform's `graph`, as the network takes them."""
    transform = _Transform(graph) if graph else None
    for file in files:
        lists, count = _list_features(file), 0
        try:
            for batch in serialized(file, _RECORDS_AT_ONCE).as_numpy_iterator():
                # Looking for the id's bytes first spares parsing nearly every other record.
                likely = [raw for raw in batch if user is None or user.encode() in raw]
                parsed = [(raw, _record(raw, lists)) for raw in likely]
                chosen = [pair for pair in parsed if user is None or pair[1].get("user") == user]
                yield from transform(chosen) if transform else (record for _, record in chosen)
                count += len(batch)
            if is_gzip(file):
                # TensorFlow does not notice a stream that was cut between two records.
                with gzip.open(file) as stream:
                    stream.seek(0, os.SEEK_END)
        except (tf.errors.DataLossError, DecodeError, EOFError, gzip.BadGzipFile):
            raise InputError(
                f"{file}: damaged, or not TFRecords of tf.train.Example, after record {count}"
            ) from None


def _list_features(file: Path) -> set[str]:
    """Those that are lists even when they hold one value, by the schema beside the split."""
    schema_file = file.resolve().parent.parent / SCHEMA_FILE
    if not schema_file.is_file():
        return set()
    schema = text_format.Parse(schema_file.read_text(), schema_pb2.Schema())
    return {feature.name for feature in schema.feature if not feature.HasField("shape")}


def _record(raw: bytes, lists: set[str]) -> Record:
    record = {}
    for name, feature in tf.train.Example.FromString(raw).features.feature.items():
        kind = feature.WhichOneof("kind")
        values = [_plain(value) for value in getattr(feature, kind).value] if kind else []
        record[name] = values[0] if len(values) == 1 and name not in lists else values
    first = ["user", "label", "video", "clicked", "watch_time", "weight", "example_age", "history"]
    return {name: record[name] for name in [*first, *sorted(record)] if name in record}


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        # Through float32's own spelling, so that 0.1 is not shown as 0.10000000149.
        return float(str(np.float32(value))) if math.isfinite(value) else None
    return [_plain(item) for item in value] if isinstance(value, list) else value


class _Transform:
    def __init__(self, graph: Path) -> None:
        output = tft.TFTransformOutput(str(graph))
        self._spec, self._layer = output.raw_feature_spec(), output.transform_features_layer()

    def __call__(self, chosen: list[tuple[bytes, Record]]) -> Iterator[Record]:
        if not chosen:
            return
        parsed = tf.io.parse_example([raw for raw, _ in chosen], self._spec)
        columns = {
            name: v.numpy().tolist() for name, v in network_batch(self._layer(parsed)).items()
        }
        for row, (_, record) in enumerate(chosen):
            transformed = {name: _plain(values[row]) for name, values in columns.items()}
            yield record | {
                name: values[: len(record[name])] if isinstance(record[name], list) else values
                for name, values in transformed.items()
            }
