"""What we write, TensorFlow's own reader and protobuf's own parser read back."""

import numpy as np
import pyarrow as pa
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from nextwatch.components.examples.encoding import encode
from nextwatch.components.examples.tfrecords import RecordWriter

TEXTS = st.text(max_size=200)
ROWS = st.tuples(st.floats(width=32), TEXTS, st.lists(TEXTS, max_size=4))
TYPES = {"number": pa.float64(), "ид": pa.string(), "bag" * 50: pa.large_list(pa.string())}


def message(number, text, bag):
    lists = [
        {"float_list": {"value": [number]}},
        *({"bytes_list": {"value": [own.encode() for own in all]}} for all in ([text], bag)),
    ]
    return tf.train.Example(features={"feature": dict(zip(TYPES, lists, strict=True))})


@given(st.lists(ROWS, max_size=5))
@example([(0, "", []), (np.nan, "x" * 20_000, ["", "y" * 127, "z" * 128]), (1, "", [])])
def test_records_are_read_back(tmp_path_factory, rows):
    file = tmp_path_factory.mktemp("records") / "records.gz"
    columns = {
        name: pa.array([row[place] for row in rows], kind)[1:]
        for place, (name, kind) in enumerate(TYPES.items())
    }
    with RecordWriter(file) as writer:
        writer.write_all(encode(columns))
        writer.write_all(encode(columns)[::2])
    found = tf.data.TFRecordDataset(str(file), "GZIP").as_numpy_iterator()
    expected = [str(message(*row)) for row in [*rows[1:], *rows[1::2]]]
    assert [str(tf.train.Example.FromString(own)) for own in found] == expected
    assert writer.count == len(expected)
