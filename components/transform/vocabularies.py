"""Top-N vocabularies. Ids become 1, 2, ... by falling frequency, and any other value 0."""

from pathlib import Path

import apache_beam as beam
import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft
from numpy.typing import NDArray
from tensorflow_transform.beam.experimental import PTransformAnalyzer

from nextwatch.arrays.columns import Floats
from nextwatch.schemas.vocabulary import DUMMY, ESCAPES


def vocabulary(space: str, ids: tf.Tensor, counts: tf.Tensor, top: int) -> tf.Tensor:
    """The vocabulary's file. The whole data set must be one batch of distinct `ids`."""
    (file,) = tft.experimental.ptransform_analyzer(
        [_escaped(ids), counts], _TopIds(space, top), [tf.string], [[]], [DUMMY.encode()], space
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
            file.write_bytes("\n".join([*(commonest["id"].to_pylist() or [DUMMY]), ""]).encode())
            return str(file)

        return batches | beam.MapTuple(write)


def look_up(ids: tf.Tensor, vocabulary: tf.Tensor) -> tf.Tensor:
    """For `ids` of one dimension."""
    return tft.apply_vocabulary(_escaped(ids), vocabulary) + 1


def _escaped(ids: tf.Tensor) -> tf.Tensor:
    def escape(ids: tf.Tensor = ids) -> tf.Tensor:
        for plain, escaped in ESCAPES:
            ids = tf.strings.regex_replace(ids, plain, escaped)
        return ids

    # One match over all the ids costs far less than one for each, and nearly always suffices.
    plain = tf.strings.regex_full_match(tf.strings.reduce_join(ids), "[^%\\n\\r]*")
    return tf.cond(plain, lambda: ids, escape)
