"""From raw features to what the networks take, as one graph for training and serving."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from nextwatch.components.examples.digest import Digest
from nextwatch.components.transform.quantiles import (
    quantile_knots,
    quantile_scaled,
    range_scaled,
    with_powers,
)
from nextwatch.components.transform.vocabularies import look_up, vocabulary
from nextwatch.models.network import Network
from nextwatch.schemas.features import (
    EXAMPLE_AGE,
    ExampleSpec,
    Feature,
    Kind,
)
from nextwatch.schemas.settings import CandidateFeatures, Settings

Tensors = Mapping[str, Any]
_SAMPLE = "sampled_numbers"


@dataclass(frozen=True)
class Preprocessing:
    """TF-Transform's `preprocessing_fn` for one network."""

    network: Network
    config: Settings

    @cached_property
    def spec(self) -> ExampleSpec:
        return self.network.spec(self.config)

    @property
    def analysed(self) -> dict[str, tf.io.VarLenFeature]:
        """The inputs that vocabularies and quantiles are computed from. No record holds them."""
        types = {_SAMPLE: tf.float32}
        for space in self.spec.spaces:
            types |= {f"{space}_tokens": tf.string, f"{space}_counts": tf.float32}
        return {name: tf.io.VarLenFeature(type) for name, type in types.items()}

    def analysed_values(self, digest: Digest) -> dict[str, pa.Array]:
        # Sorted, so that the quantiles do not depend on the order in which shards were merged.
        columns = [np.sort(digest.numbers[feature.name]) for feature in self.spec.numbers]
        values = {_SAMPLE: pa.array(np.ravel(columns, "F"), pa.float32())}
        for space in self.spec.spaces:
            tokens, counts = digest.tokens(space)
            values |= {f"{space}_tokens": tokens, f"{space}_counts": pa.array(np.float32(counts))}
        return values

    def __call__(self, raw: Tensors) -> dict[str, Any]:
        transformed = self._scaled(raw)
        for space in self.spec.spaces:
            transformed |= self._ids(raw, space)
        return transformed

    def _ids(self, raw: Tensors, space: str) -> dict[str, Any]:
        fields = self.spec.spaces[space]
        tokens = {field.name: _tokens(field, raw[field.name]) for field in fields}
        top = self.network.vocabulary_size(self.config)
        known = vocabulary(space, raw[f"{space}_tokens"].values, raw[f"{space}_counts"].values, top)
        # In one look-up, since each would hold its own copy of the vocabulary.
        found = look_up(tf.concat(list(tokens.values()), 0), known)
        parts = tf.split(found, [tf.size(part) for part in tokens.values()])

        transformed = {}
        for field, ids in zip(fields, parts, strict=True):
            ids = tf.ensure_shape(ids, [None])
            ids = raw[field.name].with_values(ids) if field.kind.is_list else ids
            if field.kind is Kind.SEQUENCE:
                ids = _newest_first(ids, self.config.require(CandidateFeatures).examples.history)
            transformed[field.name] = ids
        return transformed

    def _scaled(self, raw: Tensors) -> dict[str, tf.Tensor]:
        if not (numbers := self.spec.numbers):
            return {}
        all_knots = quantile_knots(tf.reshape(raw[_SAMPLE].values, [-1, len(numbers)]))
        by_range = self.network.scales_by_range(self.config)
        # At serving, a request's features and its videos' have different batch sizes.
        groups: dict[tuple[bool, Any], list[int]] = {}
        for column, feature in enumerate(numbers):
            scale = range_scaled if by_range and feature != EXAMPLE_AGE else quantile_scaled
            groups.setdefault((feature.per_video, scale), []).append(column)
        scaled: dict[str, tf.Tensor] = {}
        for (_, scale), columns in groups.items():
            names = [numbers[column].name for column in columns]
            values = tf.stack([raw[name] for name in names], axis=1)
            powers = with_powers(scale(values, tf.gather(all_knots, columns)), values)
            powers = tf.ensure_shape(powers, [None, len(names), 4])
            scaled |= dict(zip(names, tf.unstack(powers, axis=1), strict=True))
        return scaled


def _tokens(field: Feature, values: Any) -> tf.Tensor:
    """What the field's values are called in its vocabulary, in one dimension."""
    values = values.values if field.kind.is_list else values
    return field.token_prefix + values if field.token_prefix else values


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
