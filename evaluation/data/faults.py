"""Holds the newest data against the days before, and against the last good run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from nextwatch.evaluation.data import rules
from nextwatch.logs.activity import EVENT_TABLES
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.settings import ValidateSettings
from nextwatch.schemas.time import DAY, to_datetime


@dataclass(frozen=True)
class ProfiledLogs:
    config: ValidateSettings
    as_of: int
    profile: Profile


def faults(
    now: ProfiledLogs, last_good: ProfiledLogs | None, empty_tables: Sequence[str] = ()
) -> Iterator[str]:
    for name in empty_tables:
        if last_good and name in last_good.profile.tables:
            yield f"{name} has no rows, but had some in the last good run"
    for name, table in now.profile.tables.items():
        good = last_good if last_good and _is_comparable(name, now, last_good) else None
        if name in EVENT_TABLES:
            yield from _event_faults(name, now, good)
        elif good:
            before = good.profile.tables[name]
            shrunk = rules.shrunk_table(table.rows[0], before.rows[0])
            changes = [shrunk] if shrunk else rules.changed_columns(table, 0, before, slice(1))
            yield from (f"{name} {change}" for change in changes)


def _event_faults(name: str, now: ProfiledLogs, good: ProfiledLogs | None) -> Iterator[str]:
    def about(day: int) -> str:
        return f"{name}: the day up to {to_datetime(now.as_of - day * DAY):%Y-%m-%d %H:%M} UTC"

    table = usual = now.profile.tables[name]
    usual_days, earlier_rows, new_days = slice(1, None), table.rows[1:], 1
    if good:
        usual, usual_days = good.profile.tables[name], slice(1)
        if good.as_of < now.as_of:
            earlier_rows, new_days = usual.rows, math.ceil((now.as_of - good.as_of) / DAY)

    if name == "watches" and not any(table.rows):
        yield f"{about(0)} is missing, as are the {len(table.rows) - 1} before it"
    elif thin := rules.thin_day(table.rows[0], earlier_rows):
        yield f"{about(0)} {thin}"
    if missing := _missing_days(name, now, good):
        others = f", as are {len(missing) - 1} earlier days" if missing[1:] else ""
        yield f"{about(missing[0])} is missing{others}"
    for day in range(min(new_days, len(table.rows))):
        if changes := list(rules.changed_columns(table, day, usual, usual_days)):
            yield from (f"{about(day)} {change}" for change in changes)
            return


def _missing_days(name: str, now: ProfiledLogs, good: ProfiledLogs | None) -> list[int]:
    """Before the newest, but for those that the last good run did without."""
    rows, window = now.profile.tables[name].rows, now.config.split.window_length
    before = good.profile.tables[name].rows if good else []
    since = max(round((now.as_of - good.as_of) / DAY), 0) if good else 0
    is_backfill = good is not None and good.as_of > now.as_of + DAY
    missing = rules.missing_days(
        rows[: window and window // DAY], [] if is_backfill else before, since
    )
    return [day for day in missing if day_of(now.as_of, day) not in now.config.gate.accept]


def day_of(as_of: int, days_back: int) -> date:
    return to_datetime(as_of - 1 - days_back * DAY).date()


def _is_comparable(name: str, now: ProfiledLogs, then: ProfiledLogs) -> bool:
    """A table that is now read in another way is expected to look different."""
    if name not in then.profile.tables or now.config.sample != then.config.sample:
        return False
    own, other = (logs.config.tables[name].model_dump(exclude={"path"}) for logs in (now, then))
    return own == other
