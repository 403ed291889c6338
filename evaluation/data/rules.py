"""What counts as a broken export. Each rule leaves room for a log's ordinary swings."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from nextwatch.schemas.profile import Measure, TableProfile

FEWEST_ROWS = 30
FEWEST_DAYS = 3
"""With fewer rows or days than these, nothing can be called unusual."""
BELOW_QUIET_DAY = 0.75
DEVIATIONS = 3
MISSING_SHARE = 0.02
"""Of a quiet day. A few late rows do not make up for a missing file."""
SHRUNK_TABLE = 0.6
COLLAPSED_SHARE = 0.25
OTHER_UNIT = 20
"""A factor that no habit changes by overnight, and that minutes for seconds would exceed."""
_DEVIATIONS_PER_MAD = 1.4826


def thin_day(rows: int, earlier: Sequence[int]) -> str | None:
    """Far below both the log's quiet days and its spread. `earlier` is newest first."""
    # Without any missing days at the new end, or the partial day on which the log begins.
    days = np.trim_zeros(np.array(earlier), "f")
    days = days if len(days) and days[-1] else np.trim_zeros(days, "b")[:-1]
    if len(days) < FEWEST_DAYS or (usual := np.median(days)) < FEWEST_ROWS:
        return None
    # A single earlier outage sets no standard, but a lower level that was just accepted does.
    quiet = min(np.sort(days)[1 if len(days) > 7 else 0], days[0])
    logs = np.log1p(days)
    spread = max(_DEVIATIONS_PER_MAD * np.median(np.abs(logs - np.median(logs))), usual**-0.5)
    below_quiet = quiet * min(BELOW_QUIET_DAY, math.exp(-2 * spread))
    if rows >= min(below_quiet, usual * math.exp(-DEVIATIONS * spread)):
        return None
    found = f"has only {rows:,} rows" if rows else "is missing"
    return f"{found}, where a day usually has {usual:,.0f}"


def missing_days(rows: Sequence[int], before: Sequence[int], since: int) -> list[int]:
    """The gaps between the newest day and older data, by how many days back they lie.

    `before` are the days of the last good run, which ended `since` days earlier. A gap that it had
    too is no news, nor is one that comes every week.
    """
    busy = [count for count in (*rows[1:], *before) if count]
    if len(busy) < FEWEST_DAYS or (quiet := np.quantile(busy, 0.25)) < FEWEST_ROWS:
        return []
    then = dict(enumerate(before, since))
    days = then | dict(enumerate(rows))
    gaps = {day for day, count in days.items() if count < MISSING_SHARE * quiet}
    known = {day for day, count in then.items() if count < MISSING_SHARE * quiet}
    oldest = max((days.keys() - gaps) | (then.keys() - known))
    weekly = {day + step for day in gaps if day < oldest for step in (-7, 7)}
    # Days count back from each run's own end, so a known gap may now seem a day off.
    news = gaps - weekly - {day + step for day in known for step in (-1, 0, 1)}
    return sorted(day for day in news if 0 < day < len(rows) and day <= oldest)


def shrunk_table(rows: int, earlier: int) -> str | None:
    if earlier >= FEWEST_ROWS and rows < SHRUNK_TABLE * earlier:
        return f"has {rows:,} rows, where the last good run had {earlier:,}"
    return None


def changed_columns(
    now: TableProfile, day: int, usual: TableProfile, usual_days: slice
) -> Iterator[str]:
    before = {(measure.kind, measure.subject): measure for measure in usual.measures}
    for measure in now.measures:
        if not (earlier := before.get((measure.kind, measure.subject))):
            continue
        new, old = _mean(measure, slice(day, day + 1)), _mean(earlier, usual_days)
        if new is None or old is None:
            continue
        if measure.kind == "scale" and abs(new - old) > math.log(OTHER_UNIT):
            change = f"{math.exp(abs(new - old)):,.0f} times {'larger' if new > old else 'smaller'}"
            yield f"has values in {measure.subject} that are {change} than before: another unit?"
        is_telling = measure.kind == "share" and old * measure.counts[day] >= FEWEST_ROWS
        if is_telling and new < COLLAPSED_SHARE * old:
            yield f"has {measure.subject} in {new:.1%} of its rows, against {old:.1%} before"


def _mean(measure: Measure, days: slice) -> float | None:
    count = sum(measure.counts[days])
    return sum(measure.totals[days]) / count if count >= FEWEST_ROWS else None
