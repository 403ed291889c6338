"""Calls an exported network on raw features."""

import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow.python.framework.ops import dismantle_graph
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

from nextwatch.arrays.columns import exploded, positions
from nextwatch.models.training.devices import cpu_session

Arrays = list[NDArray[Any]]
Outputs = dict[str, NDArray[np.float32]]


class ExportedNetwork:
    def __init__(self, module: Any) -> None:
        """`module` is one that was just trained, and runs where its weights are."""
        self._module = module
        self._serve = module.serve.get_concrete_function()
        (specs,), _ = self._serve.structured_input_signature
        self._names = sorted(specs)

    @staticmethod
    def load(folder: Path) -> "ExportedNetwork":
        """A SavedModel, which runs on the CPU and is freed with the last reference to it."""
        return _SavedNetwork(folder)

    def __call__(self, features: Mapping[str, pa.Array]) -> Outputs:
        return self.call(self.tensors(features))

    def call(self, tensors: Arrays) -> Outputs:
        # The public call would check each of some thirty tensors' types in Python.
        inputs = [tf.constant(own, tf.as_dtype(own.dtype)) for own in tensors]
        outputs = self._serve._call_flat(inputs, self._serve.captured_inputs)
        return {name: np.asarray(values) for name, values in outputs.items()}

    def tensors(self, features: Mapping[str, pa.Array]) -> Arrays:
        return [_tensor(features[name]) for name in self._names]


class _SavedNetwork(ExportedNetwork):
    """In a session of its own, as in TensorFlow Serving.

    `tf.saved_model.load` would put it in the context that the whole process shares, which never
    frees all of it, and which takes the GPUs as it starts.
    """

    def __init__(self, folder: Path) -> None:
        session = cpu_session()
        weakref.finalize(self, _close, session)
        saved = SavedModelLoader(str(folder)).load(session, [tf.saved_model.SERVING])
        signature = saved.signature_def[tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY]
        self._names, self._outputs = sorted(signature.inputs), sorted(signature.outputs)
        ends = CallableOptions(
            feed=[signature.inputs[name].name for name in self._names],
            fetch=[signature.outputs[name].name for name in self._outputs],
        )
        # `session.run` would look up and check each tensor in Python, at every call.
        self._run = session._make_callable_from_options(ends)

    def call(self, tensors: Arrays) -> Outputs:
        return dict(zip(self._outputs, self._run(*tensors), strict=True))


def _close(session: tf.compat.v1.Session) -> None:
    session.close()
    # Its cycles would keep megabytes of C++ until a full collection, which may be long in coming.
    dismantle_graph(session.graph)


def _tensor(values: pa.Array) -> NDArray[Any]:
    """Lists are padded on the right with empty text."""
    if pa.types.is_large_list(values.type):
        rows, items = exploded(values)
        columns = positions(rows)
        padded = np.full((len(values), columns.max(initial=0) + 1), b"", dtype=object)
        padded[rows, columns] = _bytes(items)
        return padded
    if pa.types.is_string(values.type):
        return _bytes(values)
    return np.asarray(values.to_numpy())


def _bytes(texts: pa.Array) -> NDArray[np.object_]:
    return np.asarray(texts.view(pa.binary()).to_numpy(zero_copy_only=False))
