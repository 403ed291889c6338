import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from nextwatch.arrays.ordering import distinct_rows, sort_events

SCHEMA = pa.schema(
    {
        "user": pa.int32(),
        "time": pa.int64(),
        "video": pa.string(),
        "score": pa.float64(),
        "tags": pa.list_(pa.string()),
    }
)
rows = st.lists(
    st.tuples(
        st.integers(0, 1),
        st.integers(0, 2),
        st.sampled_from("ab"),
        st.sampled_from([None, 0.5]),
        st.sampled_from([None, ("x",), ("x", "y"), ("xy",)]),
    ),
    max_size=30,
)


def table(rows):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def nulls_last(row):
    return [(value is None, value) for value in row]


@given(rows)
def test_events_come_out_sorted_and_each_once(rows):
    assert sort_events(table(rows)) == table(sorted(set(rows), key=nulls_last))


@given(rows)
def test_rows_come_out_sorted_and_each_once(rows):
    assert distinct_rows(table(rows)) == table(sorted(set(rows), key=nulls_last))
