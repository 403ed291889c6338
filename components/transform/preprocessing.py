"""From raw features to what the networks take, as one graph for training and serving."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from nextwatch.components.transform.quantiles import (
    quantile_knots,
    quantile_scaled,
    range_scaled,
    with_powers,
)
from nextwatch.components.transform.vocabularies import look_up, vocabulary
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import (
    ATTRIBUTE_SPACE,
    EXAMPLE_AGE,
    UNCHOSEN,
    VIDEO_SPACE,
    ExampleSpec,
    Feature,
    Kind,
)

Tensors = Mapping[str, Any]


@dataclass(frozen=True)
class Preprocessing:
    """TF-Transform's `preprocessing_fn` for one network."""

    spec: ExampleSpec
    config: Config

    @property
    def analysed(self) -> list[str]:
        """The fields that vocabularies and quantiles are computed from."""
        fields = [f for space in self.spec.spaces for f in self.spec.counted(space)] + self._numbers
        return [field.name for field in fields] + (["clicked"] if self._is_ranker else [])

    def __call__(self, raw: Tensors) -> dict[str, Any]:
        transformed = self._scaled(raw)
        for space in self.spec.spaces:
            transformed |= self._ids(raw, space)
        return transformed

    @property
    def _is_ranker(self) -> bool:
        return self.spec.stage == "ranker"

    @property
    def _numbers(self) -> list[Feature]:
        return [feature for feature in self.spec.features if feature.kind is Kind.NUMBER]

    def _ids(self, raw: Tensors, space: str) -> dict[str, Any]:
        fields = self.spec.spaces[space]
        tokens = {field.name: _tokens(field, raw[field.name]) for field in fields}
        counted = [self._counted(raw, f.name, tokens[f.name]) for f in self.spec.counted(space)]
        if space == VIDEO_SPACE:
            counted.append(raw[UNCHOSEN.name].values)
        top = getattr(self.config, self.spec.stage).vocabulary
        known = vocabulary(space, tf.concat(counted, 0), top)
        # In one look-up, since each would hold its own copy of the vocabulary.
        found = look_up(tf.concat(list(tokens.values()), 0), known)
        parts = tf.split(found, [tf.size(part) for part in tokens.values()])

        transformed = {}
        for field, ids in zip(fields, parts, strict=True):
            ids = tf.ensure_shape(ids, [None])
            ids = raw[field.name].with_values(ids) if field.kind.is_list else ids
            if field.kind is Kind.SEQUENCE:
                ids = _newest_first(ids, self.config.examples.history)
            transformed[field.name] = ids
        return transformed

    def _counted(self, raw: Tensors, name: str, tokens: tf.Tensor) -> tf.Tensor:
        """The ranker's vocabularies count clicked impressions only."""
        if not self._is_ranker:
            return tokens
        clicked = raw["clicked"] > 0
        if isinstance(raw[name], tf.SparseTensor):
            clicked = tf.gather(clicked, raw[name].indices[:, 0])
        return tf.where(clicked, tokens, "")

    def _scaled(self, raw: Tensors) -> dict[str, tf.Tensor]:
        if not (numbers := self._numbers):
            return {}
        all_knots = quantile_knots(tf.stack([raw[feature.name] for feature in numbers], axis=1))
        by_range = not self._is_ranker and self.config.candidate.scaling == "min-max"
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
    if field.space != ATTRIBUTE_SPACE:
        return values
    return tf.where(values == "", "", f"{field.name}=" + values)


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
