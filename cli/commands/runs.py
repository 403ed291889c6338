import json
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from nextwatch.bundles.output import Output, resolve_link
from nextwatch.bundles.registry import Registry, State
from nextwatch.cli.commands.options import ConfigFile, Json, Overrides
from nextwatch.cli.pipes import until_pipe_closes
from nextwatch.errors import InputError
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.runs.closing_summary import fact_table
from nextwatch.runs.history import PastRun, past_runs
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.inputs import InputFile
from nextwatch.schemas.manifest import run_of
from nextwatch.storage.files import is_file
from nextwatch.tools.list_output import printable


def runs(
    config_file: ConfigFile,
    lineage: Annotated[
        str | None,
        typer.Option(metavar="BUNDLE", help="Trace a version, or `current`, to its input files."),
    ] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """List the runs, with the outcome and the bundle of each."""
    output = Output(load_config(config_file, overrides or ()).output)
    live, bundle = run_of(resolve_link(output.current).name), Registry(output).live()
    updated = bundle if bundle and bundle.update else None
    with until_pipe_closes():
        if lineage:
            _print_lineage(
                output, live if lineage == output.current.name else run_of(lineage), as_json
            )
        elif as_json:
            for run in past_runs(output):
                fields = run.model_dump(mode="json", exclude={"stages"})
                until = updated.as_of.isoformat() if updated and run.bundle == live else None
                print(json.dumps(fields | {"live": run.bundle == live, "updated_until": until}))
        else:
            found = past_runs(output)
            Console(highlight=False).print(
                _table(found, live, Registry(output).state()) if found else "No runs yet."
            )
            if updated:
                print(f"\nUpdated until {updated.as_of:%Y-%m-%d %H:%M} UTC, as {updated.version}")


def _table(found: list[PastRun], live: str, state: State) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in ("Started (UTC)", "Data until", "Outcome", "HR@50", "Bundle, or why none"):
        table.add_column(name, overflow="fold", no_wrap="," not in name)
    for run in found:
        notes = [run.bundle, "(live)" if run.bundle == live else run.reason]
        if run.bundle in state.withdrawn and not run.reason:
            notes.append("(withdrawn)")
        table.add_row(
            f"{run.started:%m-%d %H:%M}",
            f"{run.as_of:%Y-%m-%d}" if run.as_of else "",
            run.outcome,
            "" if run.hit_rate is None else f"{run.hit_rate:.3f}",
            printable(" ".join(filter(None, notes)).partition("\n")[0]),
        )
    return table


def _print_lineage(output: Output, version: str, as_json: bool) -> None:
    artifacts, files = dict[str, str](), list[InputFile]()
    with libraries_logging_to(None):
        from nextwatch.runs.metadata import open_metadata

        if is_file(output.metadata):
            with open_metadata(output) as metadata:
                artifacts, files = metadata.lineage(version)
    if not artifacts:
        known = ", ".join(bundle.version for bundle in Registry(output).bundles()) or "none"
        raise InputError(f"{output.metadata} knows no bundle {version!r}; there are: {known}")
    if as_json:
        made = [{"stage": stage, "path": path} for path, stage in artifacts.items()]
        read = [file.model_dump() for file in files]
        print(json.dumps({"bundle": version, "artifacts": made, "files": read}))
        return
    facts = [(file.table, f"{file.path}  {file.checksum[:12]}") for file in files]
    facts += [(stage, path) for path, stage in artifacts.items()]
    Console(highlight=False).print(fact_table([*facts, ("Bundle", version)]))
