"""The Validate stage: holds the newest data against the days before, and the last good run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nextwatch.components.annotations import InputArtifact, Parameter, component
from nextwatch.components.artifacts import TimeWindow
from nextwatch.components.shelf import Shelf
from nextwatch.components.validate import rules
from nextwatch.features.activity import EVENT_TABLES
from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import RefusedError
from nextwatch.schemas.output import Output
from nextwatch.schemas.profile import Profile, TableProfile
from nextwatch.schemas.storage import place
from nextwatch.schemas.summary import Window
from nextwatch.schemas.time import DAY, to_datetime, to_moment


@dataclass(frozen=True)
class Logs:
    config: Config
    as_of: int
    profile: Profile


@component
def validate_logs(
    window: InputArtifact[TimeWindow], settings: Parameter[str], empty_tables: Parameter[str]
) -> None:
    config, folder = Config.model_validate_json(settings), place(window.uri)
    if not config.gate.enabled:
        return
    now = Logs(config, Window.read(folder).as_of, Profile.read(folder))
    if found := list(faults(now, _last_good(config), empty_tables.split())):
        advice = "If that is as it should be, set gate.enabled to false for one run"
        raise RefusedError(f"{'; '.join(found)}. {advice}")


def faults(now: Logs, last_good: Logs | None, empty_tables: Sequence[str] = ()) -> Iterator[str]:
    for name in empty_tables:
        if last_good and name in last_good.profile.tables:
            yield f"{name} has no rows, but had some in the last good run"
    for name, table in now.profile.tables.items():
        good = last_good if last_good and _is_comparable(name, now, last_good) else None
        if name in EVENT_TABLES:
            yield from _event_faults(name, table, now.as_of, good)
        elif good:
            before = good.profile.tables[name]
            shrunk = rules.shrunk_table(table.rows[0], before.rows[0])
            changes = [shrunk] if shrunk else rules.changed_columns(table, 0, before, slice(1))
            yield from (f"{name} {change}" for change in changes)


def _event_faults(name: str, table: TableProfile, as_of: int, good: Logs | None) -> Iterator[str]:
    def about(day: int) -> str:
        return f"{name}: the day up to {to_datetime(as_of - day * DAY):%Y-%m-%d %H:%M} UTC"

    usual, usual_days, earlier_rows, new_days = table, slice(1, None), table.rows[1:], 1
    if good:
        usual, usual_days = good.profile.tables[name], slice(1)
        if good.as_of < as_of:
            earlier_rows, new_days = usual.rows, math.ceil((as_of - good.as_of) / DAY)
    if name == "watches" and not any(table.rows):
        yield f"{about(0)} is missing, as are the {len(table.rows) - 1} before it"
    elif thin := rules.thin_day(table.rows[0], earlier_rows):
        yield f"{about(0)} {thin}"
    for day in range(min(new_days, len(table.rows))):
        if changes := list(rules.changed_columns(table, day, usual, usual_days)):
            yield from (f"{about(day)} {change}" for change in changes)
            return


def _is_comparable(name: str, now: Logs, then: Logs) -> bool:
    """A table that is now read in another way is expected to look different."""
    if name not in then.profile.tables or now.config.sample != then.config.sample:
        return False
    own, other = (logs.config.tables[name].model_dump(exclude={"path"}) for logs in (now, then))
    return own == other


def _last_good(config: Config) -> Logs | None:
    shelf = Shelf(Output(config.output))
    if not (live := shelf.live()) or Profile.file not in live.checksums:
        return None
    try:
        return Logs(live.config, to_moment(live.as_of), Profile.read(shelf.folder(live)))
    except (OSError, ValueError):
        return None  # A damaged bundle must not stop the run that replaces it.
