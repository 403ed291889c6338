import json
from collections.abc import Iterator, Mapping

from rich.console import Console

from nextwatch.cli.commands.options import ConfigFile, Json, Overrides
from nextwatch.logs.preflight import preflight
from nextwatch.logs.tally import refuse_many_rejected
from nextwatch.runs.closing_summary import fact_table, rows_read, signals_off
from nextwatch.schemas.config_file import load_config
from nextwatch.tools.checking import TableCheck, check_logs


def check(config_file: ConfigFile, overrides: Overrides = None, as_json: Json = False) -> None:
    """Read the logs and print what was understood, without training anything."""
    inputs = preflight(load_config(config_file, overrides or ()))
    tables = check_logs(inputs.config)
    if as_json:
        print(json.dumps({name: table.model_dump(mode="json") for name, table in tables.items()}))
    else:
        facts = [fact for name, table in tables.items() for fact in _facts(name, table)]
        Console(highlight=False).print(fact_table([*facts, *signals_off(inputs.signals_off)]))
    refuse_many_rejected(tables, inputs.config)


def _facts(name: str, table: TableCheck) -> Iterator[tuple[str, str]]:
    yield (
        name.title(),
        rows_read(table.model_copy(update={"rows": table.rows - table.strays}), table.strays),
    )
    if table.first and table.last:
        yield "  Dates", f"{table.first:%Y-%m-%d %H:%M:%S} to {table.last:%Y-%m-%d %H:%M:%S} UTC"
        yield "  Distinct", _counts({"users": table.users, "videos": table.videos}, "{1:,} {0}")
        yield "  Heaviest users", _counts(table.heaviest_users, "{0!r} ({1:,})")
    if table.units:
        yield "  Units", ", ".join(f"{name!r} in {unit}" for name, unit in table.units.items())
    if table.mean_watch_seconds is not None:
        yield "  Watch time", f"{table.mean_watch_seconds:,.1f} s on average"
    if table.missing:
        yield "  Missing", _counts(table.missing, "{0!r} in {1:,} rows")
    if table.first_rejected:
        yield "  First rejected", repr(table.first_rejected)


def _counts(counts: Mapping[str, int | None], pattern: str) -> str:
    return ", ".join(pattern.format(name, count) for name, count in counts.items() if count)
