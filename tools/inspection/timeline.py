"""One user's watches, with those that became labels and the history of each."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from rich.table import Table

from nextwatch.errors import InputError
from nextwatch.schemas.time import to_datetime
from nextwatch.tools.inspection.audit import SPLITS
from nextwatch.tools.inspection.examples import Examples
from nextwatch.tools.inspection.records import Selection
from nextwatch.tools.inspection.user_logs import ShardLog
from nextwatch.tools.inspection.views import number, plain_table
from nextwatch.tools.list_output import printable


def timeline(examples: Examples, user: str) -> list[dict[str, Any]]:
    """A row for each watch, numbered from 1. `history` is the numbers in a label's record."""
    log = ShardLog(examples, examples.shard_of(user)).of(user)
    times, videos = log.watches.times, log.watches.values
    if not times:
        raise InputError(f"--user: {user!r} has no watch in the logs of {examples.output.folder}")
    rows: list[dict[str, Any]] = [
        {"number": place + 1, "time": to_datetime(time).isoformat(), "video": video, "title": title}
        | {"held_out": time >= log.cutoff, "label": None, "weight": 0.0, "history": None}
        for place, (time, video, title) in enumerate(
            zip(times, videos, examples.titles(videos), strict=True)
        )
    ]
    for split in SPLITS:
        for record in Selection(examples.files(split, user), user).records():
            for place in log.sources(record, split)[:1]:
                stop = bisect_left(times, times[place])
                start = max(stop - len(record["history"]), 0)
                rows[place]["label"] = split
                rows[place]["weight"] += record["weight"]
                if videos[start:stop] == record["history"]:
                    rows[place]["history"] = list(range(start + 1, stop + 1))
    return rows


def timeline_view(rows: Sequence[dict[str, Any]]) -> Table:
    titled = any(row["title"] for row in rows)
    table = plain_table(
        "#", "time (UTC)", "video", *["title"] * titled, "label", "weight", "history"
    )
    table.columns[1].no_wrap = True
    for row, following in zip(rows, [*rows[1:], rows[-1]], strict=True):
        label = (row["label"], number(row["weight"]), _span(row["history"])) if row["label"] else ()
        table.add_row(
            str(row["number"]),
            row["time"][:16].replace("T", " "),
            printable(row["video"]),
            *[printable(row["title"] or "")] * titled,
            *label,
            style="" if label else "dim",
        )
        if following["held_out"] and not row["held_out"]:
            table.add_row("", "the hold-out", style="italic")
    return table


def _span(numbers: list[int] | None) -> str:
    if numbers is None:
        return "[red]not those before it[/]"
    return "–".join(dict.fromkeys(map(str, numbers[:1] + numbers[-1:]))) or "none"
