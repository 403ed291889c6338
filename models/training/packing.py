"""Joins a step's many small arrays, so that they cross to the device in one copy."""

import math

import numpy as np
from keras import ops

from nextwatch.arrays.columns import Arrays
from nextwatch.models.layers.inputs import Tensor, Tensors, cut

_PACKED = "packed"
_MOST_COLUMNS = 64


class Packing:
    """For arrays of the same names and shapes as `example`."""

    def __init__(self, example: Arrays) -> None:
        self._shapes = {
            name: values.shape
            for name, values in example.items()
            if values.dtype == np.float32 and math.prod(values.shape[1:]) <= _MOST_COLUMNS
        }

    def pack(self, arrays: Arrays) -> Arrays:
        packed = np.concatenate([arrays[name].ravel() for name in self._shapes])
        return {name: own for name, own in arrays.items() if name not in self._shapes} | {
            _PACKED: packed
        }

    def unpack(self, tensors: Tensors) -> dict[str, Tensor]:
        parts = cut(tensors[_PACKED], [math.prod(shape) for shape in self._shapes.values()])
        small = map(ops.reshape, parts, self._shapes.values())
        return {**tensors, **dict(zip(self._shapes, small, strict=True))}
