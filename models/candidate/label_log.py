"""Every candidate label with its age, from which the sampler and the prior count popularity.

It is kept beside the records, since a refresh writes records for only some of its labels.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextwatch.arrays.ids import IdIndex
from nextwatch.storage.parquet import read_parquet, write_parquet

_FOLDER = "labels"


def write_labels(examples: Path, shard: int, labels: Iterable[pa.Table]) -> None:
    """Each of `labels` has the columns `label` and `example_age`."""
    schema = pa.schema({"label": pa.string(), "example_age": pa.float32()})
    table = pa.concat_tables([schema.empty_table(), *(own.cast(schema) for own in labels)])
    file = examples / _FOLDER / f"part-{shard:05d}.parquet"
    write_parquet(table, file, use_dictionary=["label"], write_statistics=False)


def read_labels(examples: Path, vocabulary: pa.Array) -> dict[str, NDArray[Any]]:
    """The `label`, as an id from 1, and the `age` of those in the vocabulary."""
    index, labels, ages = IdIndex(vocabulary), [], []
    for file in sorted((examples / _FOLDER).iterdir()):
        table = read_parquet(file)
        ids = (index.rows(table["label"]) + 1).astype(np.int32)
        labels.append(ids[ids > 0])
        ages.append(table["example_age"].to_numpy()[ids > 0])
    return {"label": np.concatenate(labels), "age": np.concatenate(ages)}
