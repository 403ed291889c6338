"""Single columns: what each stored value becomes, or why its row is rejected."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextwatch.errors import InputError
from nextwatch.logs.readers.reader import read_file
from nextwatch.schemas.tables import Impressions, Videos
from nextwatch.schemas.time import DAY, MINUTE, SECOND, to_moment

MIDNIGHT = to_moment("2026-03-25")
MOMENT = to_moment("2026-03-25T18:30:00")
EPOCH = MOMENT // SECOND


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    """Reads `stored` as the column `key`. Gives each row's value, or its reason in a set."""
    file = tmp_path_factory.mktemp("values") / "a.parquet"

    def convert(key, stored, batch_rows=1000, **config):
        count = len(stored)
        pq.write_table(pa.table({"row": range(count), "zero": [0] * count, "x": stored}), file)
        if key in ("title", "topics", "duration"):
            table, row_name = Videos(path="a", id="row", **{key: "x"}, **config), "video"
        else:
            columns = {"user": "row", "video": "row", "time": "zero", key: "x"}
            table, row_name = Impressions(path="a", **columns | config), "user"
        name = next((column.name for column in table.wanted if column.source == "x"), row_name)
        results = {}
        for part in read_file("logs", table, file, batch_rows):
            results |= {int(row[row_name]): row[name] for row in part.rows.to_pylist()}
            for row in part.rejected.to_pylist():
                number = row["row"].split(", ")[0].removeprefix("row=")
                results[int(number)] = {row["reason"]}
        return [results[number] for number in sorted(results)]

    return convert


@pytest.mark.parametrize(
    "stored",
    [
        [7, None],
        ["7", ""],
        ["7.0", ""],
        [7.0, float("nan")],
        [b"7", None],
        [Decimal("7.00"), None],
        pa.array([7, None], pa.uint8()),
        pa.array([7, None], pa.float32()),
        pa.array(["7", None], pa.large_string()),
        pa.array(["7", None]).dictionary_encode(),
    ],
)
def test_an_id_is_the_same_in_every_type(convert, stored):
    assert convert("video", stored) == ["7", {"missing value"}]


def test_an_id_that_only_looks_like_a_float_stays_as_written(convert):
    assert convert("video", ["7.0", "7", "7.5"]) == ["7.0", "7", "7.5"]


def test_large_ids_keep_their_digits(convert):
    assert convert("video", pa.array([2**64 - 1], pa.uint64())) == [str(2**64 - 1)]
    assert convert("video", [2.0**53 - 1]) == [str(2**53 - 1)]


@pytest.mark.parametrize("stored", [[2.0**53], pa.array([2.0**24], pa.float32())])
def test_a_float_id_that_lost_digits_is_refused(convert, stored):
    with pytest.raises(InputError, match=r"logs\.video.*lost digits"):
        convert("video", stored)


def test_flags(convert):
    assert convert("clicked", ["TRUE", " t", "Yes", "1", "1.0"]) == [True] * 5
    assert convert("clicked", ["false", "F", "no", "0", "0,0"]) == [False] * 5
    assert convert("clicked", [1.0, 2.0, None]) == [True, {"not true or false"}, {"missing value"}]
    assert convert("clicked", [True, False]) == [True, False]


@pytest.mark.parametrize(
    ("allowed", "stored", "kept"),
    [
        (1, ["1", "1.0", "true", "yes", "0", "10", None], [0, 1, 2, 3]),
        (1, [False, True, None], [1]),
        (True, [1.0, 0.0, 2.0], [0]),
        (False, [1, 0, None], [1]),
        ([10, 0.5], ["10.0", "1", "0,50", "100"], [0, 2]),
        ("7", [7, 8], [0]),
        (["f", "NA"], ["f", "F", "0", "NA", None], [0, 3]),
        (2**53 + 1, [2**53, 2**53 + 1], [1]),
        ("2026-03-25", [date(2026, 3, 24), date(2026, 3, 25)], [1]),
    ],
)
def test_where(convert, allowed, stored, kept):
    assert convert("where", stored, where={"x": allowed}) == list(map(str, kept))


@pytest.mark.parametrize(
    ("stored", "config", "expected"),
    [
        (["1.5", " +2 ", "1e3", "NA", "NaN", "NULL", "\\N", ""], {}, [1.5, 2, 1000, *[None] * 5]),
        (["1,5", "1.234,5", "1,234", "1.234"], {}, [1.5, 1234.5, 1.234, 1234]),
        (["1.5", "1,234.5", "1,234", "1 234"], {}, [1.5, 1234.5, 1234, 1234]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1,5", "1,234"], {"batch_rows": 1}, [1.5, 1.234]),
        (["1", "many", "-", ".", "1.2.3"], {}, [1, *[{"not a number"}] * 4]),
        ([float("nan"), float("inf")], {}, [None, {"infinite"}]),
        ([Decimal("0.10")], {}, [0.1]),
        ([True, None], {}, [1, None]),
        ([None], {}, [None]),
    ],
)
def test_numbers(convert, stored, config, expected):
    assert convert("score", stored, **config) == expected


def test_an_unclear_comma_is_refused(convert):
    with pytest.raises(InputError, match=r"'1,234'.*logs\.decimal"):
        convert("score", ["12", "1,234"])


@pytest.mark.parametrize(
    ("stored", "unit", "expected"),
    [
        ([1500, None, -1], "ms", [1_500_000, None, {"negative duration"}]),
        (["1,5", "NA", "long"], "min", [90 * SECOND, None, {"not a duration"}]),
        ([1500, -1], "ns", [1, {"negative duration"}]),
        ([2**63 - 1, 8 * 86_400], "s", [{"duration too long"}] * 2),
        ([1e300, float("inf")], "ns", [{"duration too long"}] * 2),
        ([timedelta(minutes=2), -timedelta(1)], "h", [2 * MINUTE, {"negative duration"}]),
        (["0:04:13", "PT4M13S", "0 days 00:04:13", "253000"], "ms", [253 * SECOND] * 4),
        (["4:13", "P"], "s", [{"not a duration"}] * 2),
    ],
)
def test_durations(convert, stored, unit, expected):
    assert convert("watch_time", stored, watch_time_unit=unit) == expected


def test_a_video_length_of_unknown_unit_is_kept(convert):
    assert convert("duration", [DAY]) == [DAY * SECOND]


@pytest.mark.parametrize(
    "text",
    [
        *("a|b", "a, b", "a;;b|", '["a", "b", null, ""]'),
        *("['a', 'b']", "['a' 'b']", "[a, b]", "{a,b}", '{"a",b,NULL}'),
    ],
)
def test_lists_as_text(convert, text):
    assert convert("topics", [text, None, "[]", "c"]) == [["a", "b"], [], [], ["c"]]


def test_lists(convert):
    assert convert("topics", [[1, None, 2], None, [], [3]], 3) == [["1", "2"], [], [], ["3"]]
    assert convert("topics", [7.0, None]) == [["7"], []]
    assert convert("topics", ["a, b/c"], list_separator="/") == [["a, b", "c"]]
    assert convert("topics", ["[a]|[b]", "['[a]', 'b, c']"]) == [["[a]", "[b]"], ["[a]", "b, c"]]


def test_size_limits(convert):
    assert convert("topics", [["a"] * 10_001]) == [{"list too long"}]
    assert convert("title", ["a" * 65_537, "a"]) == [{"text too long"}, "a"]


SPELLINGS = [
    *("2026-03-25T18:30:00Z", "2026-03-25 19:30:00+01", "2026-03-25 18:30", "2026/3/25 18:30"),
    *("2026-03-25 18:30:00.000 UTC", "2026-03-25 10:30:00.000 -0800", "2026-03-26T00:00+05:30"),
    *("20260325T183000Z", "25/03/2026 18:30", "25.03.2026 18:30:00,000", "2026-03-25 6:30 pm"),
    *("Wed, 25 Mar 2026 19:30:00 +0100", "March 25, 2026 6:30 PM", "25-MAR-2026 18:30:00"),
]


def test_time_spellings(convert):
    assert convert("time", SPELLINGS) == [MOMENT] * len(SPELLINGS)


@pytest.mark.parametrize(
    "stored",
    [
        *([EPOCH * 1000**power] for power in range(4)),
        *([float(EPOCH)], [Decimal(EPOCH)], [str(EPOCH)], [f"{EPOCH}.0"], [f" {EPOCH},0"]),
        ["3/25/2026 6:30:00 PM"],
        [datetime(2026, 3, 25, 19, 30, tzinfo=timezone(timedelta(hours=1)))],
        *(pa.array([datetime(2026, 3, 25, 18, 30)], pa.timestamp(unit)) for unit in ("s", "ns")),
    ],
)
def test_time_types(convert, stored):
    assert convert("time", stored) == [MOMENT]


@pytest.mark.parametrize(
    ("stored", "config", "expected"),
    [
        ([date(2026, 3, 25)], {}, [MIDNIGHT]),
        ([1, 2], {"time_unit": "s"}, [SECOND, 2 * SECOND]),
        ([20260325], {"time_format": "%Y%m%d"}, [MIDNIGHT]),
        (["25/03/26", "x"], {"time_format": "%d/%m/%y"}, [MIDNIGHT, {"not a time"}]),
        (["25/03/2026", "01/04/2026"], {"batch_rows": 1}, [MIDNIGHT, MIDNIGHT + 7 * DAY]),
        (["01.04.2026"], {}, [MIDNIGHT + 7 * DAY]),
        ([0, EPOCH, 5], {"batch_rows": 1}, [0, MOMENT, 5 * SECOND]),
        ([5, EPOCH, 4070908800], {}, [5 * SECOND, MOMENT, to_moment("2099-01-01")]),
        ([EPOCH * 1000] * 2 + [EPOCH], {}, [MOMENT, MOMENT, {"time in another unit"}]),
        ([2**63 - 1, -(2**63)], {"time_unit": "s"}, [{"time out of range"}] * 2),
        (pa.array([2**62], pa.timestamp("ms")), {}, [{"time out of range"}]),
        (["0001-01-01", "NULL"], {}, [to_moment("0001-01-01"), {"missing value"}]),
        ([None], {}, [{"missing value"}]),
    ],
)
def test_times(convert, stored, config, expected):
    assert convert("time", stored, **config) == expected


@pytest.mark.parametrize(
    "text",
    ["2026-02-30", "2026-03-25 18:30:00 IST", "infinity", "25 Mar 26", "1.77446E+12", "12", "9:30"],
)
def test_a_doubtful_time_is_rejected(convert, text):
    assert convert("time", ["2026-03-25", text]) == [MIDNIGHT, {"not a time"}]


@pytest.mark.parametrize(
    ("stored", "config", "message"),
    [
        (["03/04/2026"], {}, r"03/04/2026.*logs\.time_format"),
        (["25/03/26"], {}, r"logs\.time_format"),
        (["25/03/2026", "03/25/2026"], {}, r"logs\.time_format"),
        (["2026"], {"time_format": "%Q"}, r"logs\.time_format"),
        ([1, 2, 3], {}, r"logs\.time_unit"),
        (["20220425"], {}, r"20220425.*logs\.time_unit"),
        ([2022042513], {}, r"logs\.time_unit"),
        (pa.array([float(EPOCH)], pa.float32()), {}, "32-bit"),
    ],
)
def test_ambiguous_times_are_refused(convert, stored, config, message):
    with pytest.raises(InputError, match=message):
        convert("time", stored, **config)


ZONES = st.none() | st.integers(-48, 56).map(lambda count: timezone(timedelta(minutes=15 * count)))


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=ZONES), min_size=1))
def test_iso_times_agree_with_python(convert, times):
    assert convert("time", [time.isoformat() for time in times]) == list(map(to_moment, times))
