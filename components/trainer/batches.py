"""From TFRecords to what the networks take."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from nextwatch.arrays.columns import Arrays
from nextwatch.components.examples.records import feature_spec
from nextwatch.components.transform.preprocessing import network_batch
from nextwatch.models.layers.inputs import Tensors
from nextwatch.schemas.features import EXAMPLE_AGE, ExampleSpec, Kind

_RECORDS_AT_ONCE = 8_192


def transformed_batches(files: Sequence[Path], spec: ExampleSpec, layer: Any) -> Iterator[Arrays]:
    """Parses the records and applies TF-Transform's `layer`, on all cores."""
    parsing = feature_spec(spec.fields)
    plain = [f.name for f in spec.targets if f.kind is Kind.NUMBER and f != EXAMPLE_AGE]

    @tf.autograph.experimental.do_not_convert
    def prepare(records: tf.Tensor) -> Tensors:
        raw = tf.io.parse_example(records, parsing)
        lots = tf.strings.to_hash_bucket_fast(raw["user"], 1 << 16)
        return {
            **network_batch(layer(raw)),
            **{name: raw[name] for name in plain},
            "age": raw["example_age"],
            "user_lot": tf.cast(lots, tf.float32) / (1 << 16),
        }

    records = tf.data.TFRecordDataset(list(map(str, files)), "GZIP").batch(_RECORDS_AT_ONCE)
    for batch in records.map(prepare, tf.data.AUTOTUNE).prefetch(2).as_numpy_iterator():
        # A label outside the vocabulary has no vector to learn.
        known = slice(None) if np.all(batch.get("label", 1)) else batch["label"] > 0
        yield {name: values[known] for name, values in batch.items()}
