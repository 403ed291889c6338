"""Sums by key, over more tables than should be held at once."""

from collections.abc import Callable, Iterable, Sized
from typing import Generic, TypeVar

import pyarrow as pa

Part = TypeVar("Part", bound=Sized)


def summed(tables: Iterable[pa.Table], by: list[str]) -> pa.Table:
    """One row for each key, with the sum of every other column."""
    joined = pa.concat_tables(tables)
    amounts = [name for name in joined.column_names if name not in by]
    sums = joined.group_by(by, use_threads=False).aggregate([(name, "sum") for name in amounts])
    # Its chunks are slices of one buffer, and each would be pickled with a copy of all of it.
    return sums.rename_columns([*by, *amounts]).combine_chunks()


class Merger(Generic[Part]):
    """Merges only when the waiting parts outweigh the merged one, so the work stays linear."""

    def __init__(self, merge: Callable[[list[Part]], Part]) -> None:
        self._merge = merge
        self.parts: list[Part] = []

    def add(self, *parts: Part) -> "Merger[Part]":
        self.parts += parts
        if self.parts and sum(map(len, self.parts[1:])) > 2 * len(self.parts[0]):
            self.parts = [self.result()]
        return self

    def result(self) -> Part:
        return self._merge(self.parts)
