"""Removes old runs, bundles and artifacts, each by the list of what was written there."""

from dataclasses import dataclass

from nextwatch.components.shelf import Shelf
from nextwatch.pipeline.history import PastRun, past_runs
from nextwatch.pipeline.inventory import remove_files
from nextwatch.pipeline.metadata import open_metadata
from nextwatch.pipeline.summarising import NETWORKS
from nextwatch.schemas.manifest import Manifest
from nextwatch.schemas.output import Output, follow
from nextwatch.schemas.stages import STAGES
from nextwatch.schemas.summary import RunRecord, RunSummary

_RUN_FILES = (
    *(f"{name}.log" for name in ("run", *STAGES)),
    *(f"tensorboard/{network}" for network in NETWORKS),
    *("report.html", RunSummary.file, RunRecord.file),
)


@dataclass(frozen=True)
class Surplus:
    runs: list[PastRun]
    bundles: list[Manifest]


def surplus(output: Output, keep: int) -> Surplus:
    """All but the newest of each, the live bundle, and the runs behind what is still in use."""
    shelf, runs = Shelf(output), past_runs(output)
    bundles, live = shelf.bundles(), follow(output.current).name
    old = [bundle for bundle in bundles[:-keep] if bundle.version != live]
    staying = {bundle.version for bundle in bundles} - {bundle.version for bundle in old}
    makers = {run.bundle: run.id for run in runs if run.bundle in staying}.values()
    linked = [run.id for run in runs if run.is_finished][-1:]  # `examples/` points into it.
    return Surplus([run for run in runs[:-keep] if run.id not in (*makers, *linked)], old)


def prune(output: Output, keep: int) -> Surplus:
    """The caller holds the lock. Each list is removed last, so that a kill leaves no orphans."""
    shelf, old = Shelf(output), surplus(output, keep)
    shelf.clear_unfinished()
    for bundle in old.bundles:
        remove_files(shelf.folder(bundle), [*bundle.checksums, Manifest.file])
        shelf.withdrawal(bundle).unlink(missing_ok=True)
    for run in old.runs:
        remove_files(run.folder, _RUN_FILES)
    used = {f for run in past_runs(output) for stage in run.stages for f in stage.outputs.values()}
    with open_metadata(output) as metadata:
        for stage in STAGES:
            metadata.sweep(stage, keep=used)
    return old
