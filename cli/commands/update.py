import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from rich.console import Console

from nextwatch.cli.commands.options import AsOf, ConfigFile, Json, Overrides
from nextwatch.errors import InputError
from nextwatch.runs.closing_summary import fact_table
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.time import DAY, parse_moment, to_moment
from nextwatch.schemas.update_summary import TableUpdate, UpdateSummary


def update(
    config_file: ConfigFile, as_of: AsOf = "", overrides: Overrides = None, as_json: Json = False
) -> None:
    """Bring the live bundle up to date with new events, uploads and takedowns, without training."""
    # Imported late, so that the other commands start without Numba and SciPy.
    from nextwatch.updates import update as updates

    config = load_config(config_file, overrides or ())
    end = parse_moment(as_of, "--as-of") if as_of else None
    if end is not None and end > to_moment(datetime.now(UTC)) + DAY:
        raise InputError(f"--as-of: {as_of} is in the future, and no later update could undo that")
    summary = updates.update(config, end)
    if end is not None and summary.as_of and end < to_moment(summary.as_of):
        print(
            "The data already ends after --as-of. Only rollback can move it back.", file=sys.stderr
        )
    if as_json:
        print(summary.model_dump_json())
    else:
        Console(highlight=False).print(fact_table(_facts(summary)))
    updates.raise_for_what_was_left(summary)


def _facts(summary: UpdateSummary) -> Iterator[tuple[str, str]]:
    for name, table in summary.tables.items():
        yield name.title(), _read(table)
    if summary.users is not None:
        yield "Users", f"{summary.users:,} rows"
    if summary.new_videos or summary.removed_videos:
        yield "Videos", f"{summary.new_videos:,} new; {summary.removed_videos:,} no longer offered"
    state = f"{summary.version}, with data until {summary.as_of:%Y-%m-%d %H:%M:%S} UTC"
    yield "Published" if summary.published else "Still live", state


def _read(table: TableUpdate) -> str:
    notes = {
        "rejected": table.rejected,
        "dated beyond the end of the data, which --as-of can move": table.later,
        "of its files gone, with their rows": table.gone,
    }
    found = (
        f"{_many(table.rows, 'row')} from {_many(table.files, 'file')}"
        if table.files
        else "no rows added"
    )
    return "; ".join([found, *(f"{count:,} {why}" for why, count in notes.items() if count)])


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
