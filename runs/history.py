"""The runs that an output folder remembers."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from nextwatch.bundles.output import Output
from nextwatch.schemas.summary import MODEL, Report, RunRecord, RunSummary, StageRun
from nextwatch.schemas.time import to_datetime
from nextwatch.storage.files import AnyPath, children

AnyReport = TypeVar("AnyReport", bound=Report)


class PastRun(BaseModel):
    id: str
    started: datetime
    as_of: datetime | None = None
    outcome: str
    """One of published, not live, examples only, refused, failed and unfinished."""
    reason: str | None = None
    seconds: float | None = None
    bundle: str | None = None
    """Its version."""
    hit_rate: float | None = None
    """HR@50 of the candidate network."""
    stages: list[StageRun]
    folder: AnyPath

    @property
    def is_finished(self) -> bool:
        """Whether it has a summary and a report."""
        return self.seconds is not None


def past_runs(output: Output) -> list[PastRun]:
    """Oldest first."""
    return [run for folder in children(output.runs) if (run := _past_run(folder))]


def _past_run(folder: Path) -> PastRun | None:
    if summary := _read(RunSummary, folder):
        return _finished(folder, summary)
    if not (record := _read(RunRecord, folder)):
        return None
    return PastRun(
        id=folder.name,
        folder=folder,
        started=record.started,
        as_of=datetime.fromisoformat(record.as_of) if record.as_of else None,
        outcome="refused" if record.refusal else "failed" if record.error else "unfinished",
        reason=record.refusal or record.error,
        stages=record.stages,
    )


def _finished(folder: Path, run: RunSummary) -> PastRun:
    retrieval = run.evaluation.retrieval if run.evaluation else None
    outcomes = {"published": run.live, "not live": run.bundle, "refused": run.verdict}
    return PastRun(
        id=folder.name,
        folder=folder,
        started=run.started,
        as_of=to_datetime(run.window.as_of),
        outcome=next((name for name, holds in outcomes.items() if holds), "examples only"),
        reason=run.not_live or "; ".join(run.verdict.refusals if run.verdict else ()) or None,
        seconds=run.seconds,
        bundle=run.bundle.name if run.bundle else None,
        hit_rate=retrieval.recommenders[MODEL].metrics["HR@50"].value if retrieval else None,
        stages=run.stages,
    )


def _read(kind: type[AnyReport], folder: Path) -> AnyReport | None:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return kind.read(folder)
    return None
