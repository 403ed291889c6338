"""Bounds the events of one user, since an id such as "anonymous" can hold much of a log."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import flags, ints
from nextwatch.arrays.ordering import sort_events
from nextwatch.logs.activity import with_users

_ROWS_BETWEEN_TRIMS = 1_000_000


def newest_events(
    batches: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    most: int,
    leave_out: Callable[[pa.Table], None],
) -> pa.Table:
    """At most that many distinct rows of each user. The older ones are handed to `leave_out`."""

    def trimmed(held: list[pa.RecordBatch]) -> pa.Table:
        events = pa.Table.from_batches(held, schema)
        counts = pc.value_counts(events["user"])
        if not len(heavy := counts.field("values").filter(ints(counts.field("counts")) > most)):
            return events
        numbers = pc.index_in(events["user"], heavy)
        is_heavy = flags(numbers.is_valid())
        own = sort_events(with_users(events, numbers).filter(is_heavy))
        users = ints(own["user"])
        is_old = users.searchsorted(users, "right") - np.arange(len(users)) > most
        own = with_users(own, heavy.take(users))
        leave_out(own.filter(is_old))
        return pa.concat_tables([events.filter(~is_heavy), own.filter(~is_old)])

    held, untrimmed = [], 0
    for batch in batches:
        held.append(batch)
        untrimmed += len(batch)
        if untrimmed >= _ROWS_BETWEEN_TRIMS:
            held, untrimmed = trimmed(held).to_batches(), 0
    return trimmed(held)
