import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nextwatch.features.timeline import Timeline
from nextwatch.schemas.time import to_moment

# Microseconds apart at the end of the century, and hashes that float64 cannot tell apart.
LATE = to_moment("2099-01-01")
groups, times = st.integers(2**64 - 4, 2**64 - 1), st.integers(LATE, LATE + 8)


def columns(pairs):
    return np.array([p[0] for p in pairs], np.uint64), np.array([p[1] for p in pairs], np.int64)


@given(
    st.lists(st.tuples(groups, times), max_size=20),
    st.lists(st.tuples(groups, times), max_size=5),
    st.none() | st.integers(1, 5),
)
def test_a_span_holds_the_groups_events_strictly_before_the_moment(events, asked, within):
    events.sort(key=lambda event: event[1])
    timeline = Timeline(*columns(events), row=np.arange(len(events)))
    expected = [
        [
            row
            for row, (group, time) in enumerate(events)
            if group == own_group and 0 < now - time <= (within or 100)
        ]
        for own_group, now in asked
    ]

    span = timeline.before(*columns(asked), within)

    assert span.count.tolist() == list(map(len, expected))
    assert span.total("row").tolist() == list(map(sum, expected))
    assert span.last(2).rows.tolist() == [row for rows in expected for row in rows[-2:]]
