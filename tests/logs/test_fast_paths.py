"""Where Arrow reads in DuckDB's place, it gives what DuckDB would."""

import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from nextwatch.logs.readers import times
from nextwatch.logs.readers.delimited import Delimited
from nextwatch.logs.readers.regular_csv import read_regular
from nextwatch.schemas.tables import Watches

TABLE = Watches(path="unused", user="u", video="v", time="t")
FIELDS = st.sampled_from(["a", "é", "NA", " b ", "", " ", '"c"', '"d,e"', '""', '"f"g', "\\", '"'])


@given(st.lists(st.lists(FIELDS, min_size=2, max_size=3).map(",".join), min_size=1, max_size=2))
@example(['a,"",NA', "", '"d,e",, b '])
def test_a_regular_block(lines):
    block = "\n".join(lines) + "\n"
    if (regular := read_regular(block, ",", ["u", "v", "t"], ["u", "t"])) is not None:
        careful, _ = Delimited(None, TABLE, {"u"}, "u,v,t")._parse(block, ["u", "t"], '"')
        assert (regular.to_pylist(), []) == (careful.values.to_pylist(), careful.malformed)


def test_quoted_ids_are_regular():
    assert read_regular('"a",1\n"b,c",\n', ",", ["u", "t"], ["u"])["u"].to_pylist() == ["a", "b,c"]


@given(
    st.sampled_from(["2026-03-04", "2024-02-29", "2026-02-30", "1969-12-31"]),
    st.sampled_from(["", " 05", " 05:06", "T05:06:07", " 05:06:07.8", " 23:59:59.9999999"]),
    st.sampled_from(["", "Z", "+02", "-0330", "+05:45"]),
)
def test_a_time_is_the_same_beside_a_bad_one(date, clock, zone):
    def read(*texts):
        return times.TimeReader(None, None, None)(pa.array(texts)).values[0].as_py()

    assert read(date + clock + zone) == read(date + clock + zone, "soon")
