"""Turns stored values into numbers and durations."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.logs.readers.raw import UnreadableError
from nextwatch.logs.readers.values import Converted, failed, first_where, null_where, trim
from nextwatch.schemas.time import MICROSECONDS_IN

_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_THOUSANDS_MARKS = {".": "[, '’\u00a0\u202f]", ",": "[. '’\u00a0\u202f]"}
_SPELLINGS = {
    mark: rf"^[+-]?(\d*|[1-9]\d?\d?({thousands}\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?$"
    for mark, thousands in _THOUSANDS_MARKS.items()
}
_CLOCK = r"^(?:(?P<days>\d+) days?,? )?(?P<h>\d+):(?P<min>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?)$"
_ISO_PERIOD = (
    r"^P(?:(?P<days>\d+)D)?T?(?:(?P<h>\d+)H)?(?:(?P<min>\d+)M)?(?:(?P<s>\d+(?:\.\d+)?)S)?$"
)
_SECONDS_IN = {"days": 86_400, "h": 3_600, "min": 60, "s": 1}


class NumberReader:
    """Reads one column of one file, and remembers its decimal mark from batch to batch."""

    def __init__(self, decimal: str | None) -> None:
        self._decimal = decimal

    def __call__(self, stored: pa.Array) -> Converted:
        numbers = self.parse(stored)
        values = numbers.values.cast(pa.float64(), safe=False)
        infinite = pc.is_inf(values)
        return Converted(null_where(infinite, values), numbers.faults | {"infinite": infinite})

    def parse(self, stored: pa.Array) -> Converted:
        """Integers where all are, since a float cannot hold a time in nanoseconds."""
        if pa.types.is_decimal(stored.type):
            return Converted(_cast(stored.cast(pa.string())))  # A direct cast is less exact.
        if stored.type != pa.string():
            if pa.types.is_temporal(stored.type):
                raise UnreadableError(f"expected numbers, but it holds {stored.type}")
            return Converted(_cast(stored))
        if self._decimal != ",":
            with suppress(pa.ArrowInvalid):
                numbers = _cast(stored)
                if pa.types.is_floating(numbers.type):
                    self._decimal = "."
                return Converted(numbers)
        texts = trim(stored)
        numbers = _cast(self._respell(texts))
        return Converted(numbers, {"not a number": failed(texts, numbers)})

    def _respell(self, texts: pa.Array) -> pa.Array:
        """With a decimal point and no thousands marks. Null where it is not a number."""
        fits = {mark: pc.match_substring_regex(texts, form) for mark, form in _SPELLINGS.items()}
        self._decimal = self._decimal or _decimal_mark(texts, point=fits["."], comma=fits[","])
        mark = self._decimal or "."
        texts = pc.replace_substring_regex(texts, _THOUSANDS_MARKS[mark], "")
        texts = pc.utf8_ltrim(pc.replace_substring(texts, mark, "."), "+")
        return pc.if_else(pc.and_(fits[mark], pc.match_substring_regex(texts, _PLAIN)), texts, None)


class DurationReader:
    def __init__(self, unit: str, limit: int, decimal: str | None) -> None:
        self._unit, self._limit, self._numbers = unit, limit, NumberReader(decimal)

    def __call__(self, stored: pa.Array) -> Converted:
        if pa.types.is_duration(stored.type):
            numbers, unit = Converted(stored.cast(pa.int64())), stored.type.unit
        else:
            numbers, unit = self._numbers.parse(stored), self._unit
        durations = to_microseconds(numbers.values, unit)
        faults = {}
        if (unread := numbers.faults.get("not a number")) is not None and unread.true_count:
            durations = pc.coalesce(durations, to_microseconds(_spelled_seconds(stored), "s"))
            faults["not a duration"] = pc.and_(unread, durations.is_null())
        faults["negative duration"] = pc.less(durations, 0)
        faults["duration too long"] = pc.greater(durations, self._limit)
        return Converted(durations, faults)


def to_microseconds(numbers: pa.Array, unit: str) -> pa.Array:
    """What is too large for int64 stops at a size that every range check refuses."""
    factor = MICROSECONDS_IN[unit]
    values = numbers.fill_null(0).to_numpy()
    values = np.nan_to_num(values) if values.dtype != np.int64 else values
    if factor < 1:
        values, factor = values // round(1 / factor), 1
    bound = 2**62 // int(factor)
    values = np.clip(values, -bound, bound) * int(factor)
    if values.dtype != np.int64:
        values = np.rint(values).astype(np.int64)
    return null_where(numbers.is_null(), pa.array(values))


def _cast(values: pa.Array) -> pa.Array:
    """To int64, or else float64. A failing cast is slow, so a few values go first."""
    if not pa.types.is_floating(values.type):
        with suppress(pa.ArrowInvalid):
            values[:100].cast(pa.int64())
            return values.cast(pa.int64())
        values[:100].cast(pa.float64(), safe=False)
    floats = values.cast(pa.float64(), safe=False)
    return null_where(pc.is_nan(floats), floats)


def _decimal_mark(texts: pa.Array, point: pa.Array, comma: pa.Array) -> str | None:
    """The mark that more of the values need. The masks say which values each mark can read."""
    if point.true_count != comma.true_count:
        return "." if point.true_count > comma.true_count else ","
    unclear = pc.and_(comma, pc.match_substring(texts, ","))
    if unclear.true_count:
        example = first_where(unclear, texts)
        raise UnreadableError(f"the comma in {example!r} may mark decimals or thousands", "decimal")
    return None


def _spelled_seconds(stored: pa.Array) -> pa.Array:
    """Reads 0:04:13, pandas's "0 days 00:04:13" and ISO 8601's PT4M13S."""
    texts = trim(stored)
    texts = pc.if_else(pc.match_substring_regex(texts, r"\d"), texts, None)
    parts = pc.coalesce(pc.extract_regex(texts, _CLOCK), pc.extract_regex(texts, _ISO_PERIOD))
    seconds = pa.scalar(0.0)
    for name, factor in _SECONDS_IN.items():
        count = pc.utf8_lpad(pc.struct_field(parts, name), 1, "0").cast(pa.float64())
        seconds = pc.add(seconds, pc.multiply(count, factor))
    return seconds
