"""Where the data ends, when a few rows have a wrong clock and lie beyond the others."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Ints, ints
from nextwatch.logs.readers.dated import STRAY_GAP
from nextwatch.schemas.time import DAY, HOUR

_SHORTEST_GAP = 6 * HOUR
_HANDFUL = 5
_SHARE_OF_A_DAY = 0.02
_SHARE_OF_ALL = 0.001


def by_hour(times: Ints) -> pa.Table:
    """For each hour with events, their `first` and `last` time and the number of `rows`."""
    return _merged(pa.table({"first": times, "last": times, "rows": np.ones_like(times)}))


def last_event(parts: Iterable[pa.Table]) -> int:
    """The newest time that is no stray's. `parts` are from `by_hour`."""
    hours = _merged(pa.concat_tables(parts)).sort_by("last")
    firsts, lasts, rows = (ints(hours[name]) for name in ("first", "last", "rows"))
    if len(rows) < 2:
        return int(lasts.max(initial=0))
    gaps, later = firsts[1:] - lasts[:-1], (rows.sum() - rows.cumsum())[:-1]
    few = later <= rows.sum() / 10
    # On a sparse log, or one that rests at night, long gaps are ordinary.
    ordinary = np.quantile(gaps[~few], 0.95) if not few.all() else 0
    daily = np.bincount(np.unique(lasts // DAY, return_inverse=True)[1], rows)
    near = (gaps > _SHORTEST_GAP) & (later <= max(_HANDFUL, _SHARE_OF_A_DAY * np.median(daily)))
    far = (gaps > STRAY_GAP) & (later <= _SHARE_OF_ALL * rows.sum()) & (gaps > 10 * ordinary)
    return int(lasts[np.append(few & (gaps > 1.5 * ordinary) & (near | far), True).argmax()])


def _merged(spans: pa.Table) -> pa.Table:
    spans = spans.append_column("hour", pa.array(ints(spans["last"]) // HOUR))
    merges = [("first", "min"), ("last", "max"), ("rows", "sum")]
    merged = spans.group_by("hour", use_threads=False).aggregate(merges)
    return pa.table({name: merged[f"{name}_{how}"] for name, how in merges})
