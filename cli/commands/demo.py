from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from nextwatch.bundles.output import Output
from nextwatch.cli.commands.run import run
from nextwatch.errors import InputError
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.pipeline.simulator import Service, simulate
from nextwatch.schemas.config_file import load_config
from nextwatch.tools.list_output import list_table, printable

_MARKER = ".nextwatch-demo"
_USERS_SHOWN = 3
_VIDEOS_SHOWN = 5


def demo(
    out: Annotated[Path, typer.Option(help="A folder for the logs and the results.")] = Path(
        "nextwatch-demo"
    ),
) -> None:
    """Simulate a video service, run everything on its logs, and show recommendations."""
    console, service = Console(highlight=False), Service()
    _claim(out)
    console.print(
        f"Simulating {service.days} days of a service with {service.users:,} users "
        f"and {service.videos:,} videos"
    )
    config_file = simulate(service, out)
    run(config_file)

    bundle = Output(load_config(config_file).output).current
    with libraries_logging_to(None):
        from nextwatch.serving.recommender import Recommender

        recommender = Recommender.load(bundle)
        users = [probe.user for probe in recommender.manifest.probes if probe.user][:_USERS_SHOWN]
        lists = {user: recommender.recommend(user, k=_VIDEOS_SHOWN) for user in users}
    for user, rows in lists.items():
        console.print(f"\n[bold]Simulated user {user}[/] last watched")
        for watch in recommender.watched(user)[-_VIDEOS_SHOWN:]:
            console.print("  ·", printable(watch["title"]))
        console.print("and is recommended", list_table(rows, recommender.manifest.weighting))
    console.print("\nNext, try")
    console.print(f"  nextwatch inspect {config_file}", markup=False, soft_wrap=True)
    console.print(f"  nextwatch recommend {bundle} --user {users[0]}", markup=False, soft_wrap=True)


def _claim(folder: Path) -> None:
    """The demo writes logs and a config, which must never replace someone's own."""
    if (folder / _MARKER).exists():
        return
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"--out {folder}: expected a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
