"""Moments and durations. Both are whole microseconds; moments count from 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal

from nextwatch.errors import InputError

MILLISECOND = 1_000
SECOND = 1_000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

TimeUnit = Literal["s", "ms", "us", "ns"]
DurationUnit = Literal["h", "min", "s", "ms", "us", "ns"]
MICROSECONDS_IN: dict[str, float] = {
    "h": HOUR,
    "min": MINUTE,
    "s": SECOND,
    "ms": MILLISECOND,
    "us": 1,
    "ns": 1e-3,
}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SUFFIXES = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}


def parse_duration(text: str) -> int:
    """Reads "90s", "30m", "6h", "1d" or "2w"."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([wdhms])", text.strip())
    if not match or not float(match[1]):
        raise ValueError(f"expected a duration such as 30m, 6h or 1d, got {text!r}")
    return round(float(match[1]) * _SUFFIXES[match[2]])


def format_duration(duration: int) -> str:
    """The largest unit up to days that fits, as in "1d" or "1.5h"."""
    suffix = next((suffix for suffix in "dhm" if duration >= _SUFFIXES[suffix]), "s")
    return f"{duration / _SUFFIXES[suffix]:.4g}{suffix}"


def to_moment(time: datetime | str) -> int:
    """A time without a zone is UTC. Text is ISO 8601."""
    parsed = datetime.fromisoformat(time) if isinstance(time, str) else time
    return (parsed.replace(tzinfo=parsed.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def parse_moment(time: datetime | str, argument: str) -> int:
    """For a time that a user gave as `argument`."""
    try:
        return to_moment(to_datetime(to_moment(time)))  # There and back: it must exist in UTC.
    except (ValueError, OverflowError, AttributeError):
        example = "2026-03-01 or 2026-03-01T06:00+09:00"
        raise InputError(f"{argument}: expected a time such as {example}, got {time!r}") from None


def to_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)
