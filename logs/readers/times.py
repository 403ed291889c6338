"""Turns timestamps, epoch numbers and date text into moments."""

from contextlib import suppress

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.logs.readers import sql
from nextwatch.logs.readers.quantities import NumberReader, to_microseconds
from nextwatch.logs.readers.raw import UnreadableError
from nextwatch.logs.readers.values import (
    Converted,
    as_text,
    failed,
    first_where,
    to_plain,
    trim,
)
from nextwatch.schemas.time import MICROSECONDS_IN, to_moment

_POSSIBLE = to_moment("0001-01-01"), to_moment("9999-12-31T23:59:59.999999")
_LIKELY = to_moment("1990-01-01"), to_moment("2100-01-01")
_UNITS = ("s", "ms", "us", "ns")

# Not 1.65081E+12, which is what a spreadsheet leaves of a time.
_NUMBER = r"^[+-]?[\d ,]*(\.\d*|(\.\d{3})+(,\d*)?)?(e[+-]?\d+|E\d+)?$"
_YEAR_LAST = r"^(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)[./-](?P<year>\d{4}|\d\d)\b"
_FULL_YEAR = r"^[^:]*\d{4}"
_DAY_FIRST, _MONTH_FIRST = r"\4-\3-\1", r"\4-\1-\3"
# DuckDB's own cast also takes "26-03-04" as the year 26, and guesses at zones such as "IST".
_ISO = r"""CASE
    WHEN regexp_matches(text, '^\d{4}-\d\d?-\d\d?([T ][\d:.]+(Z| UTC| ?[+-][\d:]+)?)?$')
    THEN try_cast(text.replace(' UTC', '').replace(' +', '+').replace(' -', '-') AS TIMESTAMPTZ)
    END"""
_RESPELLINGS = [
    (r"[\s\x{a0}\x{202f}]+", " "),
    (r"^(\d{4})[./](\d\d?)[./](\d\d?)", r"\1-\2-\3"),
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? |,| ?(UTC|GMT|Z)$", ""),
    (r"(-\d\d[ T]\d\d)($|[+-])", r"\1:00\2"),
    (r"([ T]\d\d?:\d\d)( ?(?:UTC|GMT)?[+-]\d)", r"\1:00\2"),
    (r"(:[\d.]+) ?(?:UTC|GMT)?([+-]\d\d(:?\d\d)?)$", r"\1\2"),
]
_DATES = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
# Two lists, because within one DuckDB applies a row's offset to later rows that have none.
_WORDY = f"""coalesce(
    try_strptime(text, {[date + clock for date in _DATES for clock in _CLOCKS]})::TIMESTAMP,
    try_strptime(text, {[date + " %H:%M:%S%z" for date in _DATES]})::TIMESTAMP)"""


class TimeReader:
    """Reads one column of one file, and remembers its unit and date order from batch to batch."""

    def __init__(self, unit: str | None, format: str | None, decimal: str | None) -> None:
        self._given_unit, self._format, self._numbers = unit, format, NumberReader(decimal)
        self._inferred_unit: str | None = None
        self._date_order: str | None = None

    def __call__(self, stored: pa.Array) -> Converted:
        if pa.types.is_date(stored.type):
            stored = stored.cast(pa.timestamp("ms"))
        if pa.types.is_timestamp(stored.type):
            times = Converted(to_microseconds(stored.cast(pa.int64()), stored.type.unit))
        elif self._format:
            texts = trim(as_text(stored))
            moments = _parse_with_format(texts, self._format)
            times = Converted(moments, {"not a time": failed(texts, moments)})
        elif stored.type == pa.string() and not _is_all_digits(stored):
            times = self._from_text(trim(stored))
        else:
            times = self._from_numbers(stored)
        impossible = pc.invert(_between(times.values, *_POSSIBLE))
        return Converted(times.values, times.faults | {"time out of range": impossible})

    def _from_text(self, texts: pa.Array) -> Converted:
        moments = _parse_iso(texts)
        faults = {}
        if (rest := pc.if_else(moments.is_null(), texts, None)).null_count < len(rest):
            is_number = pc.match_substring_regex(rest, _NUMBER)
            dates = self._from_dates(pc.if_else(is_number, None, rest))
            moments = pc.coalesce(moments, dates)
            # Among dates, a stray "0" or "2026" is a bad value and says nothing about a unit.
            if is_number.true_count > len(moments) - moments.null_count or self.unit:
                epochs = self._from_numbers(pc.if_else(is_number, rest, None))
                moments, faults = pc.coalesce(moments, epochs.values), epochs.faults
        return Converted(moments, {"not a time": failed(texts, moments)} | faults)

    def _from_dates(self, texts: pa.Array) -> pa.Array:
        texts = pc.ascii_upper(texts)
        self._date_order = self._date_order or _date_order(texts)
        if self._date_order:
            texts = pc.replace_substring_regex(texts, _YEAR_LAST, self._date_order)
        for pattern, replacement in _RESPELLINGS:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        moments = _parse(texts, f"coalesce({_ISO}, {_WORDY})")
        return pc.if_else(pc.match_substring_regex(texts, _FULL_YEAR), moments, None)

    @property
    def unit(self) -> str | None:
        return self._given_unit or self._inferred_unit

    def _from_numbers(self, stored: pa.Array) -> Converted:
        if stored.type == pa.float32() and pc.any(pc.greater(stored, 2**24)).as_py():
            raise UnreadableError("32-bit floats are too coarse for times; export integers")
        parsed = self._numbers.parse(stored)
        numbers = parsed.values
        if not self.unit:
            self._inferred_unit = _infer_unit(numbers)
        moments = to_microseconds(numbers, self.unit or "s")
        if self._given_unit or not _between(moments, *_LIKELY).false_count:
            return Converted(moments, parsed.faults)
        other = pa.scalar(False)
        for unit in set(_UNITS) - {self.unit}:
            other = pc.or_(other, _is_likely(numbers, unit))
        return Converted(moments, parsed.faults | {"time in another unit": other})


def _is_all_digits(texts: pa.Array) -> bool:
    return not pc.ascii_is_decimal(texts).false_count


def _between(values: pa.Array, low: float, high: float) -> pa.Array:
    return pc.and_(pc.greater_equal(values, low), pc.less_equal(values, high))


def _is_likely(numbers: pa.Array, unit: str) -> pa.Array:
    low, high = (moment / MICROSECONDS_IN[unit] for moment in _LIKELY)
    return _between(numbers.cast(pa.float64(), safe=False), low, high)


def _infer_unit(numbers: pa.Array) -> str | None:
    """The unit in which most are likely dates. None if all are zero, which needs no unit."""
    numbers = numbers.filter(pc.not_equal(numbers, 0))
    if not len(numbers):
        return None
    votes = {unit: _is_likely(numbers, unit).true_count for unit in _UNITS}
    unit = max(votes, key=votes.__getitem__)
    if 2 * votes[unit] < len(numbers) or _are_dates_with_hours(numbers[:1000]):
        raise UnreadableError(
            f"cannot tell what time a number such as {numbers[len(numbers) // 2]} stands for",
            "time_unit (s, ms, us or ns since 1970) or time_format (such as %Y%m%d)",
        )
    return unit


def _are_dates_with_hours(numbers: pa.Array) -> bool:
    """2026030415 would pass for seconds."""
    form = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])$"
    return not pc.match_substring_regex(numbers.cast(pa.string()), form).false_count


def _date_order(texts: pa.Array) -> str | None:
    """How to turn dates such as 25/03/2026 around, or None if there are none."""
    parts = pc.extract_regex(texts, _YEAR_LAST)
    if parts.null_count == len(parts):
        return None
    first, mark, second, year = parts.flatten()
    day_first = pc.any(pc.greater(first.cast(pa.int8()), 12)).as_py()
    month_first = pc.any(pc.greater(second.cast(pa.int8()), 12)).as_py()
    if not month_first and pc.all(pc.equal(mark, ".")).as_py():
        day_first = True  # No country writes the month first with dots.
    if day_first == month_first or pc.max(pc.utf8_length(year)).as_py() < 4:
        raise UnreadableError(
            f"cannot tell day, month and year apart in {first_where(parts.is_valid(), texts)!r}",
            "time_format (such as %d/%m/%Y %H:%M or %m/%d/%Y %H:%M)",
        )
    return _DAY_FIRST if day_first else _MONTH_FIRST


def _parse(texts: pa.Array, expression: str) -> pa.Array:
    return to_plain(sql.query(f"SELECT epoch_us({expression}) FROM texts", texts)[0])


def _parse_iso(texts: pa.Array) -> pa.Array:
    """Arrow is several times faster, but gives up on a whole column for one unusual value."""
    for kind in (pa.timestamp("us", "UTC"), pa.timestamp("us")):
        with suppress(pa.ArrowInvalid):
            if texts[:1].cast(kind).null_count == 0:
                return texts.cast(kind).cast(pa.int64())
    return _parse(texts, _ISO)


def _parse_with_format(texts: pa.Array, format: str) -> pa.Array:
    try:
        return _parse(texts, f"try_strptime(text, {sql.literal(format)})")
    except duckdb.Error as error:
        raise UnreadableError(str(error).splitlines()[0], "time_format") from error
