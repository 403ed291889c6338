"""The `nextwatch` command."""

import sys
import traceback

import typer

from nextwatch.cli.commands.ablate import ablate
from nextwatch.cli.commands.check import check
from nextwatch.cli.commands.compile import compile
from nextwatch.cli.commands.demo import demo
from nextwatch.cli.commands.forget import forget
from nextwatch.cli.commands.init import init
from nextwatch.cli.commands.inspect import inspect
from nextwatch.cli.commands.prune import prune
from nextwatch.cli.commands.recommend import recommend
from nextwatch.cli.commands.rollback import rollback
from nextwatch.cli.commands.run import run
from nextwatch.cli.commands.runs import runs
from nextwatch.cli.commands.serve import serve
from nextwatch.cli.commands.stage import stage
from nextwatch.cli.commands.update import update
from nextwatch.errors import InputError, RefusedError

app = typer.Typer(
    help="From watch logs to a two-stage recommender.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, init, check, run, inspect, recommend, serve, ablate):
    app.command()(command)
for operation in (update, runs, rollback, prune, forget, compile, stage):
    app.command(rich_help_panel="Operation")(operation)


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 for a fault of ours, 2 for bad input, and 3 for a refusal."""
    try:
        app(arguments, prog_name="nextwatch")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except RefusedError as error:
        print(f"Not published: {error}", file=sys.stderr)
        sys.exit(3)
    except Exception as error:
        # A failure inside a run has a note that says where its traceback was logged.
        logged = hasattr(error, "__notes__")
        lines = (
            traceback.format_exception_only(error) if logged else traceback.format_exception(error)
        )
        print(*lines, sep="", end="", file=sys.stderr)
        sys.exit(1)
