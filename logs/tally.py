"""The counts that Ingest's tasks report, and what they add up to."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import ints
from nextwatch.arrays.ids import id_lots
from nextwatch.arrays.totals import summed
from nextwatch.errors import InputError
from nextwatch.logs.activity import EVENT_TABLES
from nextwatch.logs.forgotten import Forgotten
from nextwatch.logs.readers.files import table_of
from nextwatch.logs.readers.reader import Parsed, read_file
from nextwatch.logs.seen_files import SeenFile
from nextwatch.schemas.settings import IngestSettings, SplitSettings
from nextwatch.schemas.summary import TableSummary
from nextwatch.schemas.time import MINUTE

LEFT_OUT_FILE = "left_out.parquet"
"""How many `rows` of each `table` went past `max_user_events` in the minute from `time`."""


@dataclass
class Tally:
    """Some rows of one table."""

    table: str
    read: int = 0
    kept: int = 0
    filtered: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_rejected: str | None = None
    outside: int = 0
    unsampled: int = 0
    superseded: int = 0
    conflicts: int = 0
    left_out: pa.Table | None = None
    """For each `user` past the limit, and the minute from each `time`, the number of `rows`."""
    hours: pa.Table | None = None
    """When the events that were kept happened."""
    files: list[SeenFile] = field(default_factory=list)
    """Those of events that were read to their end."""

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

    def leave_out(self, events: pa.Table) -> None:
        minutes = ints(events["time"]) // MINUTE * MINUTE
        own = pa.table({"user": events["user"], "time": minutes, "rows": np.ones_like(minutes)})
        self.left_out = summed([own, *filter(None, [self.left_out])], by=["user", "time"])


def counted_batches(
    key: str, config: IngestSettings, file: Path, forgotten: Forgotten, tally: Tally
) -> Iterator[Parsed]:
    """The rows of the users that are read, for a key of `input_files`."""
    name, table = table_of(key, config)
    # Before it is read, so that a file which grows meanwhile is read again.
    seen = SeenFile.glanced(name, file).digested(file) if name in EVENT_TABLES else None
    for parsed in read_file(name, table, file):
        parsed = parsed if name == "videos" else forgotten.without(parsed)
        tally.add(parsed)
        if config.sample < 1 and name != "videos":
            is_drawn = id_lots(parsed.rows["user"], draw=1) < config.sample
            tally.unsampled += int(np.sum(~is_drawn))
            parsed = replace(parsed, rows=parsed.rows.filter(is_drawn))
        seen = seen and seen.with_events(parsed.rows)
        yield parsed
    tally.files += filter(None, [seen])


def table_summary(tallies: Sequence[Tally], start: int | None) -> TableSummary:
    """`start` is that of the window. Rows before it would have gone anyway."""
    counted = ("outside", "unsampled", "superseded", "conflicts")
    counts = {name: sum(getattr(tally, name) for tally in tallies) for name in counted}
    heavy = Counter[str]()
    for left_out in (tally.left_out for tally in tallies if tally.left_out):
        within = left_out if start is None else left_out.filter(ints(left_out["time"]) >= start)
        by_user = summed([within.select(["user", "rows"])], by=["user"])
        heavy += Counter(dict(zip(*by_user.to_pydict().values(), strict=True)))
        counts["outside"] += int(ints(left_out["rows"]).sum() - ints(within["rows"]).sum())
    reasons = sum((tally.reasons for tally in tallies), Counter[str]())
    rows = sum(tally.kept for tally in tallies)
    return TableSummary(
        **counts,
        rows=rows,
        duplicates=sum(t.read for t in tallies) - rows - heavy.total() - sum(counts.values()),
        filtered=sum(tally.filtered for tally in tallies),
        rejected=reasons.total(),
        reasons=dict(reasons.most_common()),
        heavy_users=dict(heavy.most_common()),
        first_rejected=min((t.first_rejected for t in tallies if t.first_rejected), default=None),
    )


def left_out_rows(tallies: Sequence[Tally]) -> pa.Table:
    schema = pa.schema({"table": pa.string(), "time": pa.int64(), "rows": pa.int64()})
    parts = [
        pa.table([pa.repeat(tally.table, len(own)), own["time"], own["rows"]], schema=schema)
        for tally in tallies
        if (own := tally.left_out)
    ]
    return pa.concat_tables([schema.empty_table(), *parts])


def refuse_many_rejected(
    tables: Mapping[str, TableSummary], config: SplitSettings, kept_in: Path | None = None
) -> None:
    for name, table in tables.items():
        read = table.read
        if table.rejected > (most := config.max_rejected) * read:
            reasons = "; ".join(f"{reason} ({count:,})" for reason, count in table.reasons.items())
            raise InputError(
                f"{name}: {table.rejected:,} of {read:,} rows cannot be used, which is more than "
                f"max_rejected ({most:g}) allows: {reasons}\nThe first is in {table.first_rejected}"
                + (f"\nAll are in {kept_in}" if kept_in else "")
            )
