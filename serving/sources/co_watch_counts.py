"""Counts which videos the same people watch close together."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

from nextwatch.arrays.columns import Flags, Floats, Ints, floats, ints, positions
from nextwatch.serving.sources.source import WatchLog

NEAR, WIDE = 10, 50
"""Up to how many watches apart two videos count as following each other, and as sharing a user."""
NEIGHBOURS = 300
KINDS = ("after", "before", "shared")
_PAIRS_COUNTED = 40_000_000
"""About as many as are looked at. A log with more is sampled, the nearest pairs most."""
_PAIRS_AT_ONCE = 2_000_000
_PAIRS_KEPT = 10_000_000
"""Past this many distinct ones, the rarest go."""
_SHRINKAGE = 3

Pairs: TypeAlias = sparse.csr_array
"""[videos, videos], earlier by later. SciPy holds one number a cell, so the real part is the near
count and the imaginary part the wide one. The diagonal has each video's own watches."""


def count_pairs(log: WatchLog, videos: int) -> pa.Table:
    rows, lengths = log.rows.astype(np.int32), np.bincount(log.users)[log.users]
    later = lengths - 1 - positions(log.users)
    own_weights = (lengths**-0.5).astype(np.float32)
    counts = Pairs((1 + 1j * own_weights, (rows, rows)), (videos, videos))
    firsts, waiting = np.arange(len(rows)), []
    for gap, chance in enumerate(_chances(log.total), 1):
        firsts = firsts[(later[firsts] >= gap) & (log.lots[firsts] <= chance)]
        own = firsts[rows[firsts] != rows[firsts + gap]]
        weights = ((gap <= NEAR) / gap + 1j * own_weights[own]) / chance
        waiting.append((weights, rows[own], rows[own + gap]))
        if gap == WIDE or sum(len(part[0]) for part in waiting) > _PAIRS_AT_ONCE:
            weights, earlier, following = map(np.concatenate, zip(*waiting, strict=True))
            counts, waiting = counts + Pairs((weights, (earlier, following)), counts.shape), []
    return _as_table(counts)


def merge_pairs(tables: list[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    videos = 1 + max(ints(own["row"]).max() for own in tables)
    merged = _as_table(_added(tables, videos))
    if len(merged) <= _PAIRS_KEPT:
        return merged
    strengths = floats(merged["near"]) + floats(merged["wide"])
    strengths[ints(merged["row"]) == ints(merged["other"])] = np.inf
    kept = np.zeros(len(merged), np.bool_)
    kept[np.argpartition(-strengths, _PAIRS_KEPT)[:_PAIRS_KEPT]] = True
    return merged.filter(kept)


def neighbours(table: pa.Table, videos: int) -> pa.Table:
    """Each video's strongest links, in order of `row`, with popularity partly divided out."""
    rows, others, kinds = _links(_as_pairs(table, videos))
    kept = _strongest(rows, np.where(rows == others, 0, sum(kinds)))
    columns = {name: own[kept] for name, own in zip(KINDS, kinds, strict=True)}
    return pa.table({"row": rows[kept], "other": others[kept], **columns})


def _links(pairs: Pairs) -> tuple[Ints, Ints, list[Floats]]:
    """Each pair in both directions, with its strength of each kind."""
    watches, either_way = pairs.diagonal(), (pairs + pairs.T).tocoo(copy=False)
    (rows, others), after = either_way.coords, pairs[either_way.coords].real.copy()
    kinds = [after, (either_way.data.real - after).clip(min=0), either_way.data.imag.copy()]
    del pairs, either_way
    for own, totals in zip(kinds, (watches.real, watches.real, watches.imag), strict=True):
        totals = totals + _SHRINKAGE * totals.sum() / watches.real.sum()
        own *= (totals**-0.5)[rows]
        own *= (totals**-0.25)[others]
        own /= max(own[rows != others].sum(), 1e-9)
        own *= watches.real.sum()
    return rows, others, kinds


def _added(tables: list[pa.Table], videos: int) -> Pairs:
    """By halves, so that no large sum is copied once for each small part."""
    if (half := len(tables) // 2) == 0:
        return _as_pairs(tables[0], videos)
    return _added(tables[:half], videos) + _added(tables[half:], videos)


def _chances(watches: int) -> Floats:
    """For each gap from 1, the chance that a pair is counted."""
    gaps, wanted = np.arange(1, WIDE + 1), max(_PAIRS_COUNTED / watches, 2)
    options = np.minimum(np.geomspace(0.1, WIDE, 50)[:, None] / gaps, 1)
    return np.asarray(options[options.sum(axis=1) <= wanted][-1], np.float32)


def _strongest(rows: Ints, strengths: Floats) -> Flags:
    """`rows` are in order. The bits of a float that is not negative sort as it does."""
    bits = strengths.astype(np.float32).view(np.uint32)
    keys = (rows.astype(np.int64) << 32) + ~bits
    last = np.minimum(
        np.bincount(rows).cumsum(), rows.searchsorted(np.arange(rows[-1] + 1)) + NEIGHBOURS
    )
    weakest = np.sort(keys)[last - 1]
    kept = (keys <= weakest[rows]) & (strengths > 0)
    kept[kept] = positions(rows[kept]) < 2 * NEIGHBOURS  # Ties at the edge.
    return np.asarray(kept)


def _as_table(pairs: Pairs) -> pa.Table:
    cells = pairs.astype(np.complex64, copy=False).tocoo()
    rows, others = (own.astype(np.int32) for own in cells.coords)
    near, wide = cells.data.real.copy(), cells.data.imag.copy()
    return pa.table({"row": rows, "other": others, "near": near, "wide": wide})


def _as_pairs(table: pa.Table, videos: int) -> Pairs:
    rows, others, near, wide = (column.to_numpy() for column in table.columns)
    starts = rows.searchsorted(np.arange(videos + 1, dtype=rows.dtype))
    return Pairs((near + 1j * wide, others, starts), (videos, videos))
