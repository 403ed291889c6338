"""Gathers what a run's stages reported, and names what people look for."""

from datetime import UTC, datetime
from pathlib import Path

from nextwatch.bundles.output import Output, set_link
from nextwatch.schemas.summary import (
    BlendSummary,
    Evaluation,
    ExamplesSummary,
    IndexSummary,
    LogsSummary,
    Publication,
    RunRecord,
    RunSummary,
    StageRun,
    TrainingSummary,
    Verdict,
    Window,
)
from nextwatch.storage.files import remove_file

NETWORKS = ("candidate", "ranker", "refresh")


def summarise(folder: Path, record: RunRecord) -> RunSummary:
    stages = record.stages
    made = {stage.name: stage.output for stage in stages if stage.outputs}
    examples, models = _by_network(stages, "Examples"), _by_network(stages, "Trainer")
    publication = Publication.read(made["Publish"]) if "Publish" in made else None
    evaluation = Evaluation.read(made["Evaluate"]) if "Evaluate" in made else None
    verdict = Verdict.read(made["Gate"]) if "Gate" in made else None
    if evaluation and verdict and verdict.ranker_dropped:
        evaluation.retrieval = evaluation.without_ranker
    return RunSummary(
        folder=folder,
        started=record.started,
        seconds=(datetime.now(UTC) - record.started).total_seconds(),
        stages=stages,
        signals_off=record.inputs.signals_off,
        logs=LogsSummary.read(made["Ingest"]),
        window=Window.read(made["Split"]),
        examples={name: ExamplesSummary.read(stage.output) for name, stage in examples.items()},
        training={name: TrainingSummary.read(stage.output) for name, stage in models.items()},
        blend=BlendSummary.read(made["Blend"]) if "Blend" in made else None,
        evaluation=evaluation,
        verdict=verdict,
        index=IndexSummary.read(made["Index"]) if "Index" in made else None,
        bundle=publication.bundle if publication else None,
        live=bool(publication and not publication.not_live),
        not_live=publication.not_live if publication else None,
        refusal=record.refusal,
    )


def example_links(output: Output, has_ranker: bool) -> list[Path]:
    names = [name for name in NETWORKS if has_ranker or name != "ranker"]
    return [link(name) for name in names for link in (output.examples, output.transform)]


def link_artifacts(output: Output, run: RunSummary) -> None:
    """In place of TFX's execution numbers."""
    examples, graphs = _by_network(run.stages, "Examples"), _by_network(run.stages, "Transform")
    for name in NETWORKS:
        for link, made in [(output.examples(name), examples), (output.transform(name), graphs)]:
            if name in made:
                output.require_free(link)
                set_link(link, made[name].output)
            elif output.is_ours(link):
                remove_file(link)
    for name, trainer in _by_network(run.stages, "Trainer").items():
        set_link(run.folder / "tensorboard" / name, trainer.outputs["model_run"])


def _by_network(stages: list[StageRun], kind: str) -> dict[str, StageRun]:
    return {name: s for name in NETWORKS for s in stages if s.name == name.title() + kind}
