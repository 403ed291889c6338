"""The training examples, transformed once and then fed as often as needed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from numpy.typing import NDArray
from pyarrow import feather

from nextwatch.arrays.columns import Flags, contiguous, offsets
from nextwatch.models.layers.embeddings import Batch

BLOCK_BYTES = 128 << 20
"""Examples are shuffled within blocks of this size."""
BLOCKS_IN_MEMORY = 4
"""Any more are read from disk whenever their turn comes."""
_ALWAYS_KEPT = ("age", "user_lot")

Arrays = dict[str, NDArray[Any]]
Block = tuple[Batch, NDArray[np.int32]]
"""Examples, and some of their rows shuffled into batches [steps, size]."""


class TrainingSet:
    """Args:
    batches: Transformed examples, as `transformed_batches` gives them.
    scratch: A folder for the blocks, which must outlive this object.
    kept: The fields that stay in memory as `targets`.
    """

    def __init__(self, batches: Iterator[Arrays], scratch: Path, kept: Sequence[str]) -> None:
        self._blocks: list[Batch | Path] = []
        targets: list[Arrays] = []
        for number, block in enumerate(_blocks(batches)):
            targets.append({name: block[name] for name in (*kept, *_ALWAYS_KEPT) if name in block})
            if number < BLOCKS_IN_MEMORY:
                self._blocks.append(_tensors(block))
            else:
                self._blocks.append(_save(block, scratch / f"block-{number}.arrow"))
        self._bounds = offsets(np.array([len(block["age"]) for block in targets]))
        self.targets = {
            name: np.concatenate([block.pop(name) for block in targets]) for name in [*targets[0]]
        }
        """What every example is trained towards, with its `age` and a `user_lot` in [0, 1)."""

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def first(self, count: int) -> Batch:
        return {name: values[:count] for name, values in self._block(0).items()}

    def subset(self, chosen: Flags) -> Batch:
        """A few of the examples, in memory."""
        parts = [
            {name: tf.gather(values, rows).numpy() for name, values in self._block(block).items()}
            for block in range(len(self._bounds) - 1)
            if len(rows := self._rows(chosen, block))
        ]
        return _tensors(_join(parts))

    def batches(self, chosen: Flags, size: int, random: np.random.Generator) -> Iterator[Block]:
        """The chosen rows of one block after another, without end."""
        while True:
            for block in random.permutation(len(self._bounds) - 1):
                if len(rows := random.permutation(self._rows(chosen, block))):
                    # The last batch is filled from the first, so that all have one shape.
                    steps = -(-len(rows) // size)
                    yield self._block(block), np.resize(rows, (steps, size))

    def _rows(self, chosen: Flags, block: int) -> NDArray[np.int32]:
        return np.flatnonzero(chosen[self._bounds[block] : self._bounds[block + 1]]).astype(
            np.int32
        )

    def _block(self, block: int) -> Batch:
        held = self._blocks[block]
        return _tensors(_load(held)) if isinstance(held, Path) else held


class Feed:
    """Hands out the batches of an endless series of blocks, any number at a time."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        self._blocks = blocks
        self._block: Batch = {}
        self._waiting = np.empty((0, 0), np.int32)

    def take(self, most: int) -> Block:
        if not len(self._waiting):
            self._block, self._waiting = next(self._blocks)
        taken, self._waiting = self._waiting[:most], self._waiting[most:]
        return self._block, taken


def _blocks(batches: Iterator[Arrays]) -> Iterator[Arrays]:
    waiting: list[Arrays] = []
    for batch in batches:
        if waiting and _joined_bytes([*waiting, batch]) > BLOCK_BYTES:
            yield _join(waiting)
            waiting = []
        waiting.append(batch)
    yield _join(waiting)


def _joined_bytes(parts: Sequence[Arrays]) -> int:
    widest = sum(max(part[name][:1].nbytes for part in parts) for name in parts[0])
    return widest * sum(len(part["age"]) for part in parts)


def _join(parts: Sequence[Arrays]) -> Arrays:
    """Bags are padded to the widest."""
    joined = {}
    for name, first in parts[0].items():
        arrays = [part[name] for part in parts]
        if first.ndim == 2:
            width = max(1, *(array.shape[1] for array in arrays))
            arrays = [_padded(array, width) for array in arrays]
        joined[name] = np.concatenate(arrays)
    return joined


def _padded(bags: NDArray[Any], width: int) -> NDArray[Any]:
    return bags if bags.shape[1] == width else np.pad(bags, [(0, 0), (0, width - bags.shape[1])])


def _save(block: Arrays, file: Path) -> Path:
    """Compressed, since much of a block is padding."""
    columns = {
        name: pa.FixedSizeListArray.from_arrays(own.ravel(), own.shape[1]) if own.ndim == 2 else own
        for name, own in block.items()
    }
    feather.write_feather(pa.table(columns), file, "lz4", chunksize=len(block["age"]))
    return file


def _load(file: Path) -> Arrays:
    table, block = feather.read_table(file), {}
    for name, own in zip(table.column_names, map(contiguous, table.columns), strict=True):
        is_wide = pa.types.is_fixed_size_list(own.type)
        block[name] = own.flatten().to_numpy().reshape(len(own), -1) if is_wide else own.to_numpy()
    return block


def _tensors(arrays: Arrays) -> Batch:
    return {name: tf.constant(arrays[name]) for name in arrays}
