"""The runs before this one, for telling a bad night from a usual one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import ValidationError

from nextwatch.bundles.output import Output
from nextwatch.evaluation.lists import LEAD_METRIC
from nextwatch.runs.report.charts import Point
from nextwatch.runs.report.standing import best_baseline
from nextwatch.schemas.summary import MODEL, RunSummary
from nextwatch.storage.files import children

MOST_RUNS = 20


def earlier_runs(run: RunSummary, output: Output) -> Iterator[RunSummary]:
    """Oldest first. A run that failed has no summary, and another version's may not parse."""
    folders = [folder for folder in children(output.runs) if folder.name < run.folder.name]
    for folder in folders[-MOST_RUNS:]:
        with suppress(FileNotFoundError, NotADirectoryError, ValidationError):
            yield RunSummary.read(folder)


def trend(runs: Sequence[RunSummary]) -> dict[str, list[Point]]:
    """The lead metric of the model and of the best baseline. The last run is at zero."""
    lines: dict[str, list[Point]] = {}
    for place, run in enumerate(runs, 1 - len(runs)):
        if quality := run.evaluation and run.evaluation.retrieval:
            names = {MODEL: MODEL, "best baseline": best_baseline(quality, LEAD_METRIC)}
            for line, name in names.items():
                value = quality.recommenders[name].metrics[LEAD_METRIC].value
                lines.setdefault(line, []).append((place, value))
    return lines
