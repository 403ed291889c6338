"""Top-N vocabularies. Ids become 1, 2, ... by falling frequency, and any other value 0."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import tensorflow_transform as tft

# A vocabulary is a text file with an id on each line, so line breaks in ids are escaped.
# TF-Transform's binary format needs no escapes, but a model that uses it cannot be exported.
_ESCAPES = [("%", "%25"), ("\n", "%0A"), ("\r", "%0D")]


def vocabulary(space: str, ids: tf.Tensor, counts: tf.Tensor, top: int) -> tf.Tensor:
    return tft.vocabulary(_escaped(ids), top_k=top, weights=counts, vocab_filename=space)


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
