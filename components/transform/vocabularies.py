"""Top-N vocabularies. Ids become 1, 2, ... by falling frequency, and any other value 0."""

from pathlib import Path

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import tensorflow_transform as tft
from numpy.typing import NDArray
from tensorflow_transform.beam.experimental import PTransformAnalyzer

from nextwatch.features.arrays import Floats

# A vocabulary is a text file with an id on each line, so line breaks in ids are escaped.
# TF-Transform's binary format needs no escapes, but a model that uses it cannot be exported.
_ESCAPES = [("%", "%25"), ("\n", "%0A"), ("\r", "%0D")]
_DUMMY = "%empty"
"""Stands in an empty vocabulary, which cannot be loaded. No escaped id looks like it."""


def vocabulary(space: str, ids: tf.Tensor, counts: tf.Tensor, top: int) -> tf.Tensor:
    """The vocabulary's file. The whole data set must be one batch of distinct `ids`."""
    (file,) = tft.experimental.ptransform_analyzer(
        [_escaped(ids), counts], _TopIds(space, top), [tf.string], [[]], [_DUMMY.encode()], space
    )
    return file


class _TopIds(PTransformAnalyzer):
    """As `tft.vocabulary`, which passes each id through Python and takes a minute per million."""

    def __init__(self, space: str, top: int) -> None:
        super().__init__()
        self._space, self._top = space, top

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        file, top = Path(self.base_temp_dir, self._space), self._top

        def write(ids: NDArray[np.object_], counts: Floats) -> str:
            counted = pa.table({"count": counts, "id": pa.array(ids, pa.string())})
            commonest = counted.sort_by([("count", "descending"), ("id", "ascending")])[:top]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes("\n".join([*(commonest["id"].to_pylist() or [_DUMMY]), ""]).encode())
            return str(file)

        return batches | beam.MapTuple(write)


def look_up(ids: tf.Tensor, vocabulary: tf.Tensor) -> tf.Tensor:
    """For `ids` of one dimension."""
    return tft.apply_vocabulary(_escaped(ids), vocabulary) + 1


def read_vocabulary(graph: Path, space: str) -> pa.Array:
    """The ids in order. An empty vocabulary holds one dummy, which no value maps to."""
    file = Path(tft.TFTransformOutput(str(graph)).vocabulary_file_by_name(space))
    ids = pa.array(file.read_bytes().decode().split("\n")[:-1], pa.string())
    for plain, escaped in reversed(_ESCAPES):
        ids = pc.replace_substring(ids, escaped, plain)
    return ids


def _escaped(ids: tf.Tensor) -> tf.Tensor:
    def escape(ids: tf.Tensor = ids) -> tf.Tensor:
        for plain, escaped in _ESCAPES:
            ids = tf.strings.regex_replace(ids, plain, escaped)
        return ids

    # One match over all the ids costs far less than one for each, and nearly always suffices.
    plain = tf.strings.regex_full_match(tf.strings.reduce_join(ids), "[^%\\n\\r]*")
    return tf.cond(plain, lambda: ids, escape)
