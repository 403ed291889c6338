import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from nextwatch.logs import heavy_users
from nextwatch.logs.heavy_users import newest_events

SCHEMA = pa.schema({"user": pa.string(), "time": pa.int64()})


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9))),
    st.integers(1, 5),
    st.integers(1, 8),
)
def test_each_user_keeps_their_newest_distinct_rows_however_they_arrive(rows, most, size):
    table = pa.Table.from_pylist([{"user": user, "time": time} for user, time in rows], SCHEMA)
    usual, heavy_users._ROWS_BETWEEN_TRIMS = heavy_users._ROWS_BETWEEN_TRIMS, size
    left_out = [SCHEMA.empty_table()]
    try:
        kept = newest_events(table.to_batches(size), SCHEMA, most, left_out.append)
    finally:
        heavy_users._ROWS_BETWEEN_TRIMS = usual

    def pairs(table):
        return {tuple(row.values()) for row in table.to_pylist()}

    newest = {(u, t) for u, t in rows if sum(v == u and s >= t for v, s in set(rows)) <= most}
    assert pairs(kept) == newest
    assert pairs(pa.concat_tables(left_out)) == set(rows) - newest


def test_memory_does_not_grow_with_one_users_events():
    def batches():
        for part in range(50):
            held.append(pa.total_allocated_bytes())
            times = pa.array(np.arange(part, 10_000_000, 50))
            yield pa.record_batch([pa.repeat("anonymous", len(times)), times], schema=SCHEMA)

    held = []
    newest_events(batches(), SCHEMA, 100_000, lambda rows: None)
    all_events = 10_000_000 * len("anonymous")
    assert max(held) - held[0] < all_events / 3
