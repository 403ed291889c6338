"""Which of a table's dated files or folders a rolling window needs."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from nextwatch.schemas.time import DAY, to_moment

_DATE = re.compile(
    r"(?<![\da-z])((?:19|20)\d\d)(?:/month=(\d\d?)/day=(\d\d?)|([-_/]?)(\d\d)\4(\d\d))(?!\d)", re.I
)
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:/month=|[-_/]?)(\d\d|(?<==)\d)(?:/day=|[-_/]?)(\d\d|(?<==)\d)"
    r"(?:T?(\d\d)(?:[:-]?(\d\d)(?:[:-]?(\d\d))?)?)?(?!\d)"
)
_MONTH = re.compile(r"(?<!\d)((?:19|20)\d\d)-(\d\d)(?![-\d])")
_RANDOM = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f]\d+[a-f])[0-9a-f]{12,}")
"""Such as a part's unique name, in which digits may pass for a date."""
STRAY_GAP = 7 * DAY
"""Rows this far beyond all the others do not move the end of the data."""


def around_window(
    files: list[Path], length: int, as_of: int | None
) -> tuple[list[Path], list[Path]]:
    """The files before the last `length` up to `as_of`, and those that may hold events of it.

    A date may be the first day of a file, its last, or that of its export, and in any zone. So a
    file is taken to reach from the date before its own to the date after, and a day further.
    """
    dates = {file: date_in(file) for file in files}
    days = sorted({date for date in dates.values() if date is not None})
    if not days:
        return [], files
    # The newest folder may be that of a stray row, which does not move the window.
    start = (_newest(days) - STRAY_GAP if as_of is None else as_of) - length
    first = max((day for day in days if day + DAY <= start), default=days[0])
    later = (day for day in days if as_of is not None and day - DAY >= as_of)
    last = min(later, default=days[-1])
    return (
        [file for file, date in dates.items() if date is not None and date < first],
        [file for file, date in dates.items() if date is None or first <= date <= last],
    )


def date_in(file: Path) -> int | None:
    """The last in the path, such as 2026-03-04, 20260304 or year=2026/month=3/day=4."""
    for year, month, day, _, short_month, short_day in reversed(_DATE.findall(str(file))):
        with suppress(ValueError):
            return to_moment(datetime(int(year), int(month or short_month), int(day or short_day)))
    return None


def snapshot_of(file: Path) -> tuple[str, int | None]:
    """The start of the path, which a series of snapshots shares, and the time that follows it."""
    path = _RANDOM.sub("", str(file))
    for match in sorted(
        (*_STAMP.finditer(path), *_MONTH.finditer(path)), key=lambda own: -own.end()
    ):
        fields = [int(own) for own in match.groups() if own and own.isdigit()]
        with suppress(ValueError):
            year, month, day, hour, minute, second = [*fields, *(0, 0, 1, 0, 0, 0)[len(fields) :]]
            return path[: match.start()], to_moment(
                datetime(year, month, day, hour, minute, second)
            )
    return path, None


def _newest(days: list[int]) -> int:
    """A stray row makes a folder of its own, far beyond the others."""
    close = [day for earlier, day in pairwise(days) if day - earlier <= STRAY_GAP]
    return close[-1] if close else days[0]
