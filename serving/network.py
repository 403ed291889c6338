"""Calls an exported network on raw features."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from numpy.typing import NDArray

from nextwatch.features.arrays import exploded, positions


class Network:
    def __init__(self, module: Any) -> None:
        """`module` is a loaded SavedModel, or the module that one is saved from."""
        self._module = module
        self._serve = module.serve.get_concrete_function()
        (specs,), _ = self._serve.structured_input_signature
        self._names = sorted(specs)

    @classmethod
    def load(cls, folder: Path) -> "Network":
        return cls(tf.saved_model.load(str(folder)))

    def __call__(self, features: Mapping[str, pa.Array]) -> NDArray[np.float32]:
        return self.call(self.tensors(features))

    def call(self, tensors: list[tf.Tensor]) -> NDArray[np.float32]:
        # The public call would check each of some thirty tensors' types in Python.
        (output,) = self._serve._call_flat(tensors, self._serve.captured_inputs).values()
        return np.asarray(output)

    def tensors(self, features: Mapping[str, pa.Array]) -> list[tf.Tensor]:
        return [_tensor(features[name]) for name in self._names]


def _tensor(values: pa.Array) -> tf.Tensor:
    """Lists are padded on the right with empty text."""
    if pa.types.is_large_list(values.type):
        rows, items = exploded(values)
        columns = positions(rows)
        padded = np.full((len(values), columns.max(initial=0) + 1), b"", dtype=object)
        padded[rows, columns] = _bytes(items)
        return tf.constant(padded, tf.string)
    if pa.types.is_string(values.type):
        return tf.constant(_bytes(values), tf.string)
    return tf.constant(values.to_numpy())


def _bytes(texts: pa.Array) -> NDArray[np.object_]:
    return np.asarray(texts.view(pa.binary()).to_numpy(zero_copy_only=False))
