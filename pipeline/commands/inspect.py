import json
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.console import Console
from rich.table import Table

from nextwatch.pipeline.commands.options import Json
from nextwatch.pipeline.list_output import printable
from nextwatch.pipeline.terminal import libraries_logging_to, until_pipe_closes
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.output import Output

_ITEMS_SHOWN = 12


def inspect(
    sources: Annotated[
        list[Path], typer.Argument(metavar="CONFIG_OR_FILES", help="A config, or TFRecord files.")
    ],
    stage: Annotated[
        Literal["candidate", "ranker"], typer.Option(help="Which network's examples.")
    ] = "candidate",
    split: Annotated[Literal["train", "eval"], typer.Option(help="Which split.")] = "train",
    user: Annotated[str | None, typer.Option(metavar="ID", help="Only this user's.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 is all.")] = 5,
    transformed: Annotated[
        bool, typer.Option("--transformed", help="Show values as the network takes them.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the TFRecords of a config's latest run, or of any tf.train.Example files."""
    files, graph = _locate(sources, stage, split)
    if transformed and not graph:
        raise InputError("--transformed needs a config, which leads to the run's vocabularies")
    with libraries_logging_to(None):
        from nextwatch.pipeline.inspection import read_records

        records = read_records(files, user, graph if transformed else None)
        # TensorFlow logs as it starts up, which is on the first record.
        first = list(islice(records, 1))
    if not first:
        Console(stderr=True).print("No records match.")
    console = Console(highlight=False)
    with until_pipe_closes(), closing(records):
        for record in islice(chain(first, records), limit or None):
            if as_json:
                print(json.dumps(record))
            else:
                console.print(_card(record), "")


def _locate(sources: list[Path], stage: str, split: str) -> tuple[list[Path], Path | None]:
    """The files, and TF-Transform's graph if it is known."""
    if sources[0].suffix.lower() in (".yaml", ".yml"):
        output = Output(load_config(sources[0]).output)
        if not (files := sorted(output.examples(stage).glob(f"Split-{split}/*"))):
            raise InputError(
                f"{output.examples(stage)}: no {stage} examples yet; "
                f"`nextwatch run {sources[0]} --until examples` makes them"
                + " from impressions"
                * (stage == "ranker")
            )
        return files, output.transform(stage)
    if missing := [source for source in sources if not source.is_file()]:
        raise InputError(f"{missing[0]}: no such file")
    return sources, None


def _card(record: dict[str, Any]) -> Table:
    card = Table.grid(padding=(0, 2))
    card.add_column(style="bold")
    card.add_column(overflow="fold")
    for name, value in record.items():
        card.add_row(printable(name), printable(_shown(value)))
    return card


def _shown(value: Any) -> str:
    if isinstance(value, list) and value:
        cut = f"({len(value)} in all) … " * (len(value) > _ITEMS_SHOWN)
        return cut + ", ".join(map(_shown, value[-_ITEMS_SHOWN:]))
    if value in (None, "", []):
        return "–"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
