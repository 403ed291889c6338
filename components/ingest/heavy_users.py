"""Bounds the events of one user, since an id such as "anonymous" can hold much of a log.

The earliest are kept, so that what is kept up to a moment never depends on what came after it.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.features.arrays import flags, ints

_ROWS_BETWEEN_TRIMS = 1_000_000


def first_events(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, most: int
) -> tuple[pa.Table, Counter[str]]:
    """At most that many rows of each user, and how many were left out of whose."""
    held, untrimmed, trimmer = [], 0, _Trimmer(most)
    for batch in batches:
        held.append(batch)
        untrimmed += len(batch)
        if untrimmed >= _ROWS_BETWEEN_TRIMS:
            held, untrimmed = trimmer.trim(pa.Table.from_batches(held, schema)).to_batches(), 0
    return trimmer.trim(pa.Table.from_batches(held, schema)), trimmer.left_out


class _Trimmer:
    def __init__(self, most: int) -> None:
        self._most = most
        self._ends: dict[str, int] = {}
        self.left_out = Counter[str]()

    def trim(self, events: pa.Table) -> pa.Table:
        counts = pc.value_counts(events["user"])
        heavy = counts.field("values").filter(ints(counts.field("counts")) > self._most)
        for user in {*heavy.to_pylist(), *self._ends}:
            own, times = flags(pc.equal(events["user"], user)), ints(events["time"])
            ends = [self._ends[user]] if user in self._ends else []
            if own.sum() > self._most:
                ends.append(int(np.partition(times[own], self._most)[self._most]))
            self._ends[user] = min(ends)
            late = own & (times >= self._ends[user])
            self.left_out[user] += int(late.sum())
            events = events.filter(~late)
        return events
