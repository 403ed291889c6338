"""The fields of a record, as TensorFlow and TFX describe them."""

import math
from collections.abc import Sequence

import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform.tf_metadata import schema_utils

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
