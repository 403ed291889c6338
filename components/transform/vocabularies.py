"""Top-N vocabularies. Ids become 1, 2, ... by falling frequency, and any other value 0."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import tensorflow_transform as tft

# A vocabulary is a text file with an id on each line, so line breaks in ids are escaped.
# TF-Transform's binary format needs no escapes, but a model that uses it cannot be exported.
_ESCAPES = [("%", "%25"), ("\n", "%0A"), ("\r", "%0D")]


def vocabulary(space: str, ids: tf.Tensor, top: int) -> tf.Tensor:
    """Analyses `ids` of one dimension, but for the empty ones."""
    # Counted within the batch first, so that only distinct ids are escaped and handed to Beam.
    distinct, _, counts = tf.unique_with_counts(tf.boolean_mask(ids, ids != ""))
    weights = tf.cast(counts, tf.float32)
    return tft.vocabulary(_escaped(distinct), top_k=top, weights=weights, vocab_filename=space)


def look_up(ids: tf.Tensor, vocabulary: tf.Tensor) -> tf.Tensor:
    """For `ids` of one dimension."""
    distinct, places = tf.unique(ids)
    return tf.gather(tft.apply_vocabulary(_escaped(distinct), vocabulary) + 1, places)


def read_vocabulary(graph: Path, space: str) -> pa.Array:
    """The ids in order. An empty vocabulary holds one dummy, which no value maps to."""
    file = Path(tft.TFTransformOutput(str(graph)).vocabulary_file_by_name(space))
    ids = pa.array(file.read_bytes().decode().split("\n")[:-1], pa.string())
    for plain, escaped in reversed(_ESCAPES):
        ids = pc.replace_substring(ids, escaped, plain)
    return ids


def _escaped(ids: tf.Tensor) -> tf.Tensor:
    for plain, escaped in _ESCAPES:
        ids = tf.strings.regex_replace(ids, plain, escaped)
    return ids
