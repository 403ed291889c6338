"""Carries what one model learned over to the next, by id and not by row."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.arrays.ids import IdIndex
from nextwatch.models.model import Model
from nextwatch.schemas.summary import TrainingSummary


def save_state(
    folder: Path, model: Model, ids: Mapping[str, pa.Array], summary: TrainingSummary
) -> None:
    """`ids` are those of each table's rows."""
    summary.write(folder)
    np.savez(folder / "network.npz", *(w.numpy() for w in model.layers.trainable_variables))
    for name, table in model.embeddings.tables.items():
        np.savez(folder / f"{name}.npz", table.values, table.accumulators)
        pq.write_table(pa.table({"id": ids[name]}), folder / f"{name}.parquet")


def restore_state(folder: Path, model: Model, ids: Mapping[str, pa.Array], kept: float = 1) -> None:
    """Moves each value that share of the way to the saved one. Rows of new ids stay as they are."""
    with np.load(folder / "network.npz") as saved:
        for weight, values in zip(model.layers.trainable_variables, saved.values(), strict=True):
            weight.assign(kept * values + (1 - kept) * weight.numpy())
    for name, table in model.embeddings.tables.items():
        if not (folder / f"{name}.npz").exists():
            continue  # The first descriptors can arrive with the newest videos.
        saved_ids = pq.read_table(folder / f"{name}.parquet")["id"]
        # Row 0 is unused in both, so each id's row is one more than its place.
        saved_rows = np.append(0, IdIndex(saved_ids).rows(ids[name]) + 1)
        known = saved_rows > 0
        with np.load(folder / f"{name}.npz") as saved:
            for values, old in zip((table.values, table.accumulators), saved.values(), strict=True):
                values[known] *= 1 - kept
                values[known] += kept * old[saved_rows[known]]
