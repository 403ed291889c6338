from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from rich.console import Console
from rich.markdown import Markdown

from nextwatch.bundles.output import Output
from nextwatch.cli.commands.options import AsOf, ConfigFile, Overrides
from nextwatch.errors import InputError
from nextwatch.logs.preflight import preflight
from nextwatch.pipeline.session import checked_as_of, open_session
from nextwatch.schemas.config_file import load_config
from nextwatch.storage.files import is_remote
from nextwatch.tools.ablation.experiments import variants
from nextwatch.tools.ablation.results import as_markdown, write_csv


def ablate(
    config_file: ConfigFile,
    seeds: Annotated[int, typer.Option(min=1, help="How often each variant is trained.")] = 3,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Only the experiments with this in their name."),
    ] = None,
    as_of: AsOf = "",
    overrides: Overrides = None,
) -> None:
    """Rerun the paper's experiments on these logs, and write tables and plots."""
    as_of = checked_as_of(as_of)
    inputs = preflight(load_config(config_file, overrides or ()), as_of)
    if is_remote(inputs.config.output):
        raise InputError("ablate needs a local output; add --set output=FOLDER")
    output, chosen = Output(inputs.config.output), variants(inputs.config)
    known = ", ".join(dict.fromkeys(variant.experiment for variant in chosen))
    if only:
        chosen = [v for v in chosen if any(word.lower() in v.experiment.lower() for word in only)]
    if not chosen:
        raise InputError(f"--only matches no experiment; for these logs there are: {known}")

    folder = output.ablations
    with (
        open_session(inputs, folder / "run.log", as_of) as session,
        TemporaryDirectory(dir=folder) as scratch,
    ):
        from nextwatch.tools.ablation.measure import AblationRunner
        from nextwatch.tools.ablation.plots import write_plots

        runner = AblationRunner(session, inputs, Path(scratch))
        results = [runner.result(variant, seeds) for variant in chosen]
        write_plots(results, folder)
        write_csv(results, folder / "results.csv")
        (folder / "results.md").write_text(as_markdown(results), encoding="utf-8")
    console = Console(highlight=False)
    console.print("", Markdown(as_markdown(results)))
    console.print(f"Tables and plots are in {folder}", markup=False, soft_wrap=True)
