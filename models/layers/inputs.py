"""What the layers take, from the sums of embedding rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from keras import ops

from nextwatch.schemas.features import Feature, Kind

Tensor = Any
"""A tensor of any Keras backend."""
Tensors = Mapping[str, Tensor]


def embedded(features: Sequence[Feature], sums: Tensors, numbers: Tensors) -> dict[str, Tensor]:
    """`numbers`, with a vector for each id and the mean of each bag, [batch, width].

    A sequence stays the sums of its stretches, [stretches, batch, width].

    Args:
        sums: [stretches, batch, width] for each feature that has ids.
        numbers: The other features, and the `counts_name` of each list.
    """
    inputs = dict(numbers)
    for feature in features:
        if not feature.space:
            continue
        values = sums[feature.name]
        if feature.kind is not Kind.SEQUENCE:
            values = ops.reshape(values, (-1, values.shape[2]))
            values = values[:, : feature.width] if feature.width else values
        if feature.kind is Kind.BAG:
            values /= ops.maximum(numbers[counts_name(feature)], 1.0)
        inputs[feature.name] = values
    return inputs


def by_feature(sums: Tensor, shapes: Mapping[Feature, tuple[int, int]]) -> dict[str, Tensor]:
    """Cuts one table's `sums` [bags, width] into each feature's stretches and examples."""
    parts = cut(sums, [stretches * examples for stretches, examples in shapes.values()])
    return {
        feature.name: ops.reshape(part, (*shape, sums.shape[1]))
        for (feature, shape), part in zip(shapes.items(), parts, strict=True)
    }


def cut(values: Tensor, sizes: Sequence[int], axis: int = 0) -> Sequence[Tensor]:
    ends = [sum(sizes[:part]) for part in range(1, len(sizes))]
    return ops.split(values, ends, axis) if ends else [values]


def counts_name(feature: Feature) -> str:
    """The input that says how many known ids each stretch of a list has. [batch, stretches]"""
    return f"{feature.name}_counts"
