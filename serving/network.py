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

    @classmethod
    def load(cls, folder: Path) -> "Network":
        return cls(tf.saved_model.load(str(folder)))

    def __call__(self, features: Mapping[str, pa.Array]) -> NDArray[np.float32]:
        (output,) = self._serve(self.tensors(features)).values()
        return np.asarray(output)

    def tensors(self, features: Mapping[str, pa.Array]) -> dict[str, tf.Tensor]:
        """What the signature takes."""
        (specs,), _ = self._serve.structured_input_signature
        return {name: _tensor(features[name]) for name in specs}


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
    return np.asarray(texts.cast(pa.binary()).to_numpy(zero_copy_only=False))
