"""Removes old runs, bundles and artifacts, each by the list of what was written there."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nextwatch.bundles.changes import unfinished
from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.runs.history import PastRun, past_runs
from nextwatch.runs.metadata import open_metadata
from nextwatch.runs.summarising import NETWORKS
from nextwatch.schemas.manifest import Manifest
from nextwatch.schemas.stages import STAGES
from nextwatch.schemas.summary import RunRecord, RunSummary
from nextwatch.storage.files import children
from nextwatch.storage.inventory import recorded, remove_artifact, remove_files
from nextwatch.storage.locks import Confirm

_RUN_FILES = (
    *(f"{name}.log" for name in ("run", *STAGES)),
    *(f"tensorboard/{network}" for network in NETWORKS),
    *("report.html", RunSummary.file, RunRecord.file),
)


@dataclass(frozen=True)
class Surplus:
    """What is, or would be, removed."""

    runs: list[PastRun]
    bundles: list[Manifest]
    artifacts: list[Path]
    leftovers: list[Path]
    """Of a publication that was killed."""

    @property
    def names(self) -> Iterator[str]:
        yield from (f"run {run.id}" for run in self.runs)
        yield from (f"bundle {bundle.version}" for bundle in self.bundles)
        yield from (f"artifact {folder}" for folder in self.artifacts)
        yield from (f"leftover {path}" for path in self.leftovers)


def surplus(output: Output, keep: int) -> Surplus:
    runs = past_runs(output)
    old = Registry(output).surplus(keep, _bundles_of(runs[-keep:]))
    return _surplus_beside(output, runs, keep, old, unfinished(output.bundles))


def prune(output: Output, keep: int, confirm: Confirm) -> Surplus:
    """The caller holds the run's lock. Each list goes last, so that a kill leaves no orphans."""
    with open_metadata(output, confirm) as metadata:
        runs, leftovers = past_runs(output), unfinished(output.bundles)
        bundles = Registry(output).prune(keep, _bundles_of(runs[-keep:]))
        old = _surplus_beside(output, runs, keep, bundles, leftovers)
        confirm()
        for run in old.runs:
            remove_files(run.folder, _RUN_FILES)
        metadata.keep_only([run.id for run in runs if run not in old.runs])
        for artifact in old.artifacts:
            remove_artifact(artifact)
    return old


def _bundles_of(runs: list[PastRun]) -> list[str]:
    return [run.bundle for run in runs if run.bundle]


def _surplus_beside(
    output: Output, runs: list[PastRun], keep: int, bundles: list[Manifest], leftovers: list[Path]
) -> Surplus:
    """The newest runs stay, with those behind what is still in use, and all their artifacts."""
    staying = {own.version for own in Registry(output).bundles() if own not in bundles}
    makers = {run.bundle: run.id for run in runs if run.bundle in staying}.values()
    linked = [run.id for run in runs if run.is_finished][-1:]  # `examples/` points into it.
    old = [run for run in runs[:-keep] if run.id not in (*makers, *linked)]
    stages = (stage for run in runs if run not in old for stage in run.stages)
    used = {output.relocated(folder) for stage in stages for folder in stage.outputs.values()}
    homes = (home for home in children(output.artifacts) if home.name in STAGES)
    artifacts = [folder for home in homes for folder in recorded(home) if folder not in used]
    return Surplus(old, bundles, artifacts, leftovers)
