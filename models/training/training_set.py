"""The training examples, transformed once and then fed as often as needed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import feather

from nextwatch.arrays.columns import Arrays, Flags, contiguous, offsets

BLOCK_BYTES = 128 << 20
"""Examples are shuffled within blocks of this size."""
BLOCKS_IN_MEMORY = 4
"""Any more are read from disk whenever their turn comes."""
_ALWAYS_KEPT = ("age", "user_lot")


class TrainingSet:
    """Args:
    batches: Transformed examples, as `transformed_batches` gives them.
    scratch: A folder for the blocks, which must outlive this object.
    kept: The fields that stay in memory as `targets`.
    """

    def __init__(self, batches: Iterator[Arrays], scratch: Path, kept: Sequence[str]) -> None:
        self._blocks: list[Arrays | Path] = []
        targets: list[Arrays] = []
        for number, block in enumerate(_blocks(batches)):
            targets.append({name: block[name] for name in (*kept, *_ALWAYS_KEPT) if name in block})
            if number < BLOCKS_IN_MEMORY:
                self._blocks.append(block)
            else:
                self._blocks.append(_save(block, scratch / f"block-{number}.arrow"))
        self._bounds = offsets(np.array([len(block["age"]) for block in targets]))
        self.targets = {
            name: np.concatenate([block.pop(name) for block in targets]) for name in [*targets[0]]
        }
        """What every example is trained towards, with its `age` and a `user_lot` in [0, 1)."""

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def first(self, count: int) -> Arrays:
        return {name: values[:count] for name, values in self._block(0).items()}

    def subset(self, chosen: Flags) -> Arrays:
        """A few of the examples, in memory."""
        parts = [
            taken(self._block(block), rows)
            for block in range(len(self._bounds) - 1)
            if len(rows := self._rows(chosen, block))
        ]
        return _join(parts)

    def batches(self, chosen: Flags, size: int, random: np.random.Generator) -> Iterator[Arrays]:
        """The chosen examples, shuffled within one block after another, without end."""
        while True:
            for block in self.shuffled_blocks(chosen, size, random):
                yield from block

    def shuffled_blocks(
        self, chosen: Flags, size: int, random: np.random.Generator
    ) -> Iterator[Iterator[Arrays]]:
        """The batches of each block that has any chosen example."""
        for block in random.permutation(len(self._bounds) - 1):
            if len(rows := random.permutation(self._rows(chosen, block))):
                yield whole_batches(self._block(block), rows, size)

    def _rows(self, chosen: Flags, block: int) -> NDArray[np.int32]:
        return np.flatnonzero(chosen[self._bounds[block] : self._bounds[block + 1]]).astype(
            np.int32
        )

    def _block(self, block: int) -> Arrays:
        held = self._blocks[block]
        return _load(held) if isinstance(held, Path) else held


def whole_batches(examples: Arrays, rows: NDArray[Any], size: int) -> Iterator[Arrays]:
    """The last batch is filled from the first, so that all have one shape."""
    return (taken(examples, own) for own in np.resize(rows, (-(-len(rows) // size), size)))


def taken(examples: Arrays, rows: NDArray[Any]) -> Arrays:
    return {name: values.take(rows, axis=0) for name, values in examples.items()}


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
