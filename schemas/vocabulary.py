"""A vocabulary as TF-Transform's graph holds it: a text file with an id on each line."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

# TF-Transform's binary format needs no escapes, but a model that uses it cannot be exported.
ESCAPES = [("%", "%25"), ("\n", "%0A"), ("\r", "%0D")]
DUMMY = "%empty"
"""Stands in an empty vocabulary, which cannot be loaded. No escaped id looks like it."""


def read_vocabulary(graph: Path, space: str) -> pa.Array:
    """The ids in order. An empty vocabulary holds one dummy, which no value maps to."""
    file = graph / "transform_fn" / "assets" / space
    ids = pa.array(file.read_bytes().decode().split("\n")[:-1], pa.string())
    for plain, escaped in reversed(ESCAPES):
        ids = pc.replace_substring(ids, escaped, plain)
    return ids
