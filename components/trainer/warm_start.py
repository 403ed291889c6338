"""Carries what one candidate model learned over to the next, by id and not by row."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.features.arrays import Flags
from nextwatch.features.ids import IdIndex
from nextwatch.models.candidate_model import OUTPUT_SPACE
from nextwatch.models.training_step import Stepper
from nextwatch.schemas.features import VIDEO_SPACE

_FOLDER = "state"


def save_state(model_folder: Path, stepper: Stepper, vocabularies: Mapping[str, pa.Array]) -> None:
    folder = model_folder / _FOLDER
    folder.mkdir()
    weights = stepper.model.network.trainable_variables
    np.savez(folder / "network.npz", *(weight.numpy() for weight in weights))
    for space, table in stepper.model.embeddings.tables.items():
        accumulator = stepper.sparse.accumulators[space]
        np.savez(folder / f"{space}.npz", table.numpy(), accumulator.numpy())
        pq.write_table(pa.table({"id": _ids(vocabularies, space)}), folder / f"{space}.parquet")


def restore_state(
    model_folder: Path, stepper: Stepper, vocabularies: Mapping[str, pa.Array]
) -> Flags:
    """Returns, for each row of the video tables, whether the video is new."""
    folder, is_new = model_folder / _FOLDER, {}
    with np.load(folder / "network.npz") as saved:
        weights = stepper.model.network.trainable_variables
        for weight, values in zip(weights, saved.values(), strict=True):
            weight.assign(values)
    for space, table in stepper.model.embeddings.tables.items():
        saved_ids = pq.read_table(folder / f"{space}.parquet")["id"]
        # Row 0 is the zero vector in both, so each id's row is one more than its place.
        saved_rows = np.append(0, IdIndex(saved_ids).rows(_ids(vocabularies, space)) + 1)
        is_new[space] = saved_rows == 0
        with np.load(folder / f"{space}.npz") as saved:
            variables = (table, stepper.sparse.accumulators[space])
            for variable, old in zip(variables, saved.values(), strict=True):
                values = variable.numpy()
                values[~is_new[space]] = old[saved_rows[~is_new[space]]]
                variable.assign(values)
    return is_new[VIDEO_SPACE]


def _ids(vocabularies: Mapping[str, pa.Array], space: str) -> pa.Array:
    return vocabularies[VIDEO_SPACE if space == OUTPUT_SPACE else space]
