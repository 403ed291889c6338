"""One order for rows, whatever order they came in."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, flags, ints


def sort_events(events: pa.Table) -> pa.Table:
    """Sorts by user number, time and then every other column, and drops exact duplicates."""
    users, times = ints(events["user"]), ints(events["time"])
    order = np.lexsort([times, users])
    ties_previous = (np.diff(users[order]) == 0) & (np.diff(times[order]) == 0)
    if not ties_previous.any():
        return events.take(order)
    # Comparing text is slow, so only the rows that tie go through it.
    tied = np.flatnonzero(np.append(ties_previous, False) | np.append(False, ties_previous))
    ties = _comparable(events.take(order[tied]), first=["user", "time"])
    among_ties = ints(pc.sort_indices(ties, [(name, "ascending") for name in ties.column_names]))
    order[tied] = order[tied][among_ties]
    return events.take(np.delete(order, tied[_repeats_previous(ties.take(among_ties))]))


def distinct_rows(table: pa.Table) -> pa.Table:
    """Each once, sorted by one column after the other."""
    rows = _comparable(table, first=[])
    order = pc.sort_indices(rows, [(name, "ascending") for name in rows.column_names])
    return table.take(order).filter(~_repeats_previous(rows.take(order)))


def _comparable(table: pa.Table, first: list[str]) -> pa.Table:
    """Arrow compares no lists, so they are joined into text."""
    names = [*first, *(name for name in table.column_names if name not in first)]
    return pa.table(
        {
            name: pc.binary_join(column, "\0") if pa.types.is_list(column.type) else column
            for name, column in zip(names, table.select(names).columns, strict=True)
        }
    )


def _repeats_previous(table: pa.Table) -> Flags:
    repeats = np.arange(len(table)) > 0
    for column in table.columns if len(table) else ():
        this, previous = column[1:], column[:-1]
        both_null = flags(this.is_null()) & flags(previous.is_null())
        repeats[1:] &= flags(pc.equal(this, previous)) | both_null
    return repeats
