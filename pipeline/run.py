"""One run, from a config to its summary and report."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from nextwatch.components.ingest.preflight import preflight
from nextwatch.pipeline.session import new_id, open_session
from nextwatch.schemas.config import Config
from nextwatch.schemas.output import Output
from nextwatch.schemas.summary import (
    Evaluation,
    ExamplesSummary,
    IndexSummary,
    LogsSummary,
    Publication,
    RunSummary,
    StageRun,
    TrainingSummary,
    Verdict,
    Window,
)

Until = Literal["examples", "publish"]
_NETWORKS = ("candidate", "ranker", "refresh")


def run_pipeline(config: Config, as_of: str = "", until: Until = "publish") -> RunSummary:
    """Stops at the gate if that refuses the model, which the summary's verdict then says."""
    started, inputs, output = datetime.now(UTC), preflight(config), Output(config.output)
    with open_session(output, output.runs / new_id(), as_of) as session:
        stages = []
        for stage in session.stages(inputs, until):
            stages.append(stage)
            if stage.name == "Gate" and Verdict.read(stage.output).refusals:
                break
        summary = _summarise(session.folder, started, stages, inputs.signals_off)
        _link_artifacts(output, session.folder, stages)
        summary.write(session.folder)
        # Imported late: it reads TFRecords, so it loads TensorFlow.
        from nextwatch.pipeline.report import write_report

        write_report(summary, output)
    return summary


def _summarise(
    folder: Path, started: datetime, stages: list[StageRun], signals_off: dict[str, str]
) -> RunSummary:
    made = {stage.name: stage.output for stage in stages}
    examples, models = _by_network(stages, "Examples"), _by_network(stages, "Trainer")
    publication = Publication.read(made["Publish"]) if "Publish" in made else None
    return RunSummary(
        folder=folder,
        started=started,
        seconds=(datetime.now(UTC) - started).total_seconds(),
        stages=stages,
        signals_off=signals_off,
        logs=LogsSummary.read(made["Ingest"]),
        window=Window.read(made["Split"]),
        examples={name: ExamplesSummary.read(stage.output) for name, stage in examples.items()},
        training={name: TrainingSummary.read(stage.output) for name, stage in models.items()},
        evaluation=Evaluation.read(made["Evaluate"]) if "Evaluate" in made else None,
        verdict=Verdict.read(made["Gate"]) if "Gate" in made else None,
        index=IndexSummary.read(made["Index"]) if "Index" in made else None,
        bundle=publication.bundle if publication else None,
        live=bool(publication and publication.live),
    )


def _link_artifacts(output: Output, folder: Path, stages: list[StageRun]) -> None:
    """Gives what people look for a name, in place of TFX's execution numbers."""
    examples, graphs = _by_network(stages, "Examples"), _by_network(stages, "Transform")
    for name in _NETWORKS:
        for link, made in [(output.examples(name), examples), (output.transform(name), graphs)]:
            if name in made:
                output.point(link, made[name].output)
            else:
                link.unlink(missing_ok=True)
    for name, trainer in _by_network(stages, "Trainer").items():
        output.point(folder / "tensorboard" / name, trainer.outputs["model_run"])


def _by_network(stages: list[StageRun], kind: str) -> dict[str, StageRun]:
    return {name: s for name in _NETWORKS for s in stages if s.name == name.title() + kind}
