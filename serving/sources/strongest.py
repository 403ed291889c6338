"""The best few of many rows, for use inside kernels."""

from heapq import heappop, heapreplace

import numpy as np

from nextwatch.arrays.columns import Floats, Ids, Ints
from nextwatch.models.compiled import kernel

_LAST_ROW = 2**32 - 1


@kernel
def strongest(rows: Ids, strengths: Floats, best: Ids | Ints) -> int:
    """Fills `best` from the strongest of `rows` down, with ties by row. Returns how far it got."""
    # Positive floats sort as their bits do, so one integer holds both the strength and the row.
    bits, count = strengths.view(np.int32), min(len(rows), len(best))
    heap = [-1] * count
    for place in range(len(rows) if count else 0):
        key = (int(bits[place]) << 32) + _LAST_ROW - rows[place]
        if key > heap[0]:
            heapreplace(heap, key)
    for place in range(count - 1, -1, -1):
        best[place] = _LAST_ROW - (heappop(heap) & _LAST_ROW)
    return count
