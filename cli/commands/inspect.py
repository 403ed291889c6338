from pathlib import Path
from typing import Annotated, Literal

import typer

from nextwatch.cli.commands.options import Json, Overrides
from nextwatch.cli.pipes import until_pipe_closes
from nextwatch.errors import InputError
from nextwatch.schemas.features import NetworkName
from nextwatch.schemas.text import check_utf8
from nextwatch.storage.privacy import as_private_as
from nextwatch.tools.table_files import out_file

_RECORDS_SHOWN = 5


def _view(name: str, help: str) -> object:
    return typer.Option(name, help=help, rich_help_panel="Views")


def inspect(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="CONFIG_OR_FILES", help="A config, or TFRecord files or folders."),
    ],
    stage: Annotated[NetworkName, typer.Option(help="Which network's examples.")] = "candidate",
    split: Annotated[Literal["train", "eval"], typer.Option(help="Which split.")] = "train",
    user: Annotated[str | None, typer.Option(metavar="ID", help="Only this user's.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help="How many; 0 is all. By default 5 are shown, or all are read."),
    ] = None,
    full: Annotated[bool, _view("--full", "Every feature of each record.")] = False,
    transformed: Annotated[
        bool, _view("--transformed", "Each value beside what the network takes.")
    ] = False,
    timeline: Annotated[
        bool, _view("--timeline", "The watches of --user, with each label and its history.")
    ] = False,
    stats: Annotated[
        bool, _view("--stats", "Examples per user, example age, and each feature.")
    ] = False,
    audit: Annotated[
        bool, _view("--audit", "Check both splits against the logs for leakage.")
    ] = False,
    out: Annotated[str | None, _view("--out", "Write the records to this .parquet file.")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Show the TFRecords of a config's latest run, or of any tf.train.Example files."""
    # Imported late, so that the other commands start without protocol buffers.
    from nextwatch.tools.inspection.examples import Examples
    from nextwatch.tools.inspection.export import export_records
    from nextwatch.tools.inspection.printer import Printer
    from nextwatch.tools.inspection.records import Selection, files_at

    check_utf8({"--user": user, "--out": out, "--set": overrides})
    if sum([full or transformed, timeline, stats, audit, bool(out)]) > 1:
        raise InputError("expected only one of the views; see --help")
    if timeline and (user is None or stage != "candidate"):
        raise InputError("--timeline needs --user, and shows the candidate network's examples")
    is_config = Path(sources[0]).suffix.lower() in (".yaml", ".yml")
    if is_config and len(sources) > 1:
        raise InputError(f"expected one config, or else files; got {sources[1]} too")
    examples = Examples.of(Path(sources[0]), overrides or (), stage) if is_config else None
    if examples and transformed:  # The other views can read any path, but TensorFlow cannot.
        check_utf8({"--transformed": str(examples.graph)})
    files = examples.files(split, user) if examples else files_at(sources, split)
    if limit is None:
        limit = 0 if stats or audit or out else _RECORDS_SHOWN
    printer = Printer(Selection(files, user, limit), examples, as_json)
    with until_pipe_closes():
        if out:
            with as_private_as(files, file := out_file(out, [".parquet"])):
                export_records(printer.selection, file)
        elif timeline:
            printer.timeline()
        elif stats:
            printer.statistics()
        elif audit:
            printer.audit()
        elif transformed:
            printer.transformed()
        else:
            printer.records(full=full)
