"""The counts that Ingest's tasks report, and what they add up to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.components.ingest.dated import STRAY_GAP
from nextwatch.components.ingest.reader import Parsed
from nextwatch.features.arrays import Ints, ints
from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.summary import TableSummary
from nextwatch.schemas.time import DAY

_STRAY_SHARE = 0.001


@dataclass
class Tally:
    """Some rows of one table."""

    table: str
    read: int = 0
    kept: int = 0
    filtered: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_rejected: str | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    days: pa.Table | None = None
    """For each day with events, `time_max` and `rows_sum`."""

    def add(self, parsed: Parsed) -> None:
        self.read += len(parsed.rows)
        self.filtered += parsed.filtered
        if not len(parsed.rejected):
            return
        counts = parsed.rejected.group_by(["column", "reason"]).aggregate([([], "count_all")])
        for column, reason, count in zip(*counts.to_pydict().values(), strict=True):
            self.reasons[f"{column}: {reason}" if column else reason] += count
        (first,) = parsed.rejected[:1].to_pylist()
        self.first_rejected = self.first_rejected or f"{first['file']}: {first['row']}"

    @classmethod
    def of_events(cls, table: str, events: pa.Table, left_out: Counter[str]) -> "Tally":
        times = ints(events["time"])
        return cls(
            table, kept=len(events), left_out=left_out, days=_by_day(times, np.ones_like(times))
        )


def table_summary(tallies: Sequence[Tally]) -> TableSummary:
    reasons = sum((tally.reasons for tally in tallies), Counter[str]())
    left_out = sum((tally.left_out for tally in tallies), Counter[str]())
    rows = sum(tally.kept for tally in tallies)
    return TableSummary(
        rows=rows,
        duplicates=sum(tally.read for tally in tallies) - rows - left_out.total(),
        filtered=sum(tally.filtered for tally in tallies),
        rejected=reasons.total(),
        reasons=dict(reasons.most_common()),
        heavy_users=dict(left_out.most_common()),
        first_rejected=min((t.first_rejected for t in tallies if t.first_rejected), default=None),
    )


def refuse_many_rejected(
    tables: Mapping[str, TableSummary], config: Config, kept_in: Path | None = None
) -> None:
    for name, table in tables.items():
        read = table.rows + table.duplicates + table.rejected + sum(table.heavy_users.values())
        # Rejected rows are of all users, since the id may be what they lack.
        read += round((read - table.rejected) * (1 / config.sample - 1)) * (name != "videos")
        if table.rejected > (most := config.max_rejected) * read:
            reasons = "; ".join(f"{reason} ({count:,})" for reason, count in table.reasons.items())
            raise InputError(
                f"{name}: {table.rejected:,} of {read:,} rows cannot be used, which is more than "
                f"max_rejected ({most:g}) allows: {reasons}\nThe first is in {table.first_rejected}"
                + (f"\nAll are in {kept_in}" if kept_in else "")
            )


def last_event(tallies: Sequence[Tally]) -> int:
    """The newest time, but for a handful of rows that lie far beyond all the others."""
    parts = pa.concat_tables(tally.days for tally in tallies if tally.days is not None)
    days = _by_day(ints(parts["time_max"]), ints(parts["rows_sum"])).sort_by("time_max")
    times, rows = ints(days["time_max"]), ints(days["rows_sum"])
    if not len(times):
        return 0
    gaps, later_rows = np.diff(times), (rows.sum() - rows.cumsum())[:-1]
    # On a sparse log long gaps are ordinary, so the gap is judged against the usual one too.
    far = gaps > max(STRAY_GAP, 30 * np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else 0)
    few = later_rows <= min(max(2, _STRAY_SHARE * rows.sum()), rows.sum() / 10)
    return int(times[np.append(far & few, True).argmax()])


def _by_day(times: Ints, rows: Ints) -> pa.Table:
    events = pa.table({"day": times // DAY, "time": times, "rows": rows})
    return events.group_by("day", use_threads=False).aggregate([("time", "max"), ("rows", "sum")])
