"""From raw features to what the networks take, as one graph for training and serving."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from nextwatch.components.transform.quantiles import (
    quantile_knots,
    to_unit_interval,
    with_powers,
)
from nextwatch.components.transform.vocabularies import look_up, vocabulary
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import EXAMPLE_AGE, ExampleSpec, Feature, Kind

Tensors = Mapping[str, Any]


@dataclass(frozen=True)
class Preprocessing:
    """TF-Transform's `preprocessing_fn` for one network."""

    spec: ExampleSpec
    config: Config

    @property
    def analysed(self) -> list[str]:
        """The fields that vocabularies and quantiles are computed from."""
        fields = [*self.spec.spaces.values(), *self._numbers]
        return [field.name for field in fields] + (["clicked"] if self._is_ranker else [])

    def __call__(self, raw: Tensors) -> dict[str, Any]:
        return self._ids(raw) | self._scaled(raw)

    @property
    def _is_ranker(self) -> bool:
        return self.spec.stage == "ranker"

    @property
    def _numbers(self) -> list[Feature]:
        return [feature for feature in self.spec.features if feature.kind is Kind.NUMBER]

    def _ids(self, raw: Tensors) -> dict[str, Any]:
        counted = raw["clicked"] > 0 if self._is_ranker else None
        top = getattr(self.config, self.spec.stage).vocabulary
        transformed = {}
        for space, first in self.spec.spaces.items():
            known = vocabulary(space, raw[first.name], counted, top)
            for field in (field for field in self.spec.fields if field.space == space):
                values = raw[field.name]
                if field.kind.is_list:
                    transformed[field.name] = values.with_values(look_up(values.values, known))
                else:
                    transformed[field.name] = look_up(values, known)
                if field.kind is Kind.SEQUENCE:
                    length = self.config.examples.history
                    transformed[field.name] = _newest_first(transformed[field.name], length)
        return transformed

    def _scaled(self, raw: Tensors) -> dict[str, tf.Tensor]:
        if not self._numbers:
            return {}
        by_range = not self._is_ranker and self.config.candidate.scaling == "min-max"
        # Analysed side by side for speed, but applied apart: at serving, a request's features and
        # its videos' have different batch sizes.
        values = tf.stack([raw[feature.name] for feature in self._numbers], axis=1)
        knots = quantile_knots(values)
        scaled = {}
        for column, feature in enumerate(self._numbers):
            value, own = raw[feature.name][:, None], knots[column : column + 1]
            if by_range and feature != EXAMPLE_AGE:
                unit = tf.math.divide_no_nan(value - own[0, 0], own[0, -1] - own[0, 0])
                unit = tf.clip_by_value(unit, 0.0, 1.0)
            else:
                unit = to_unit_interval(value, own)
            powers = with_powers(unit, ~tf.math.is_nan(value))
            scaled[feature.name] = tf.ensure_shape(powers[:, 0], [None, 4])
        return scaled


def network_batch(transformed: Tensors) -> dict[str, tf.Tensor]:
    """The graph's output, with bags padded and ids narrowed to int32."""
    batch = {}
    for name, values in transformed.items():
        dense = tf.sparse.to_dense(values) if isinstance(values, tf.SparseTensor) else values
        batch[name] = tf.cast(dense, tf.int32) if dense.dtype.is_integer else dense
    if "source" in batch and "score" in batch:
        # The scale of an unknown source's scores is unknown too.
        batch["score"] *= tf.cast(batch["source"] > 0, tf.float32)[:, None]
    return batch


def _newest_first(ids: tf.SparseTensor, length: int) -> tf.Tensor:
    """[batch, length], so that a column is the same distance back for every user."""
    rows = tf.RaggedTensor.from_value_rowids(
        ids.values, ids.indices[:, 0], nrows=ids.dense_shape[0], validate=False
    )
    padded = tf.reverse_sequence(rows.to_tensor(), rows.row_lengths(), seq_axis=1)[:, :length]
    return tf.ensure_shape(
        tf.pad(padded, [[0, 0], [0, length - tf.shape(padded)[1]]]), [None, length]
    )
