"""The Gate stage."""

from collections.abc import Callable
from pathlib import Path

from tfx.types.standard_artifacts import Model, ModelBlessing, ModelEvaluation

from nextwatch.components.annotations import (
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import Counts, Logs, TimeWindow, open_store
from nextwatch.components.evaluate.models import TrainedParts
from nextwatch.components.gate.live import compare_with_live
from nextwatch.evaluation import gate_rules
from nextwatch.evaluation.holdout import Holdout
from nextwatch.schemas.settings import GateSettings
from nextwatch.schemas.summary import BlendSummary, BundleReference, Evaluation, Verdict
from nextwatch.serving.funnel import Funnel
from nextwatch.storage.files import to_path


@component
def gate(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    candidate: InputArtifact[Model],
    sources: InputArtifact[Counts],
    evaluation: InputArtifact[ModelEvaluation],
    live: InputArtifact[Model],
    verdict: OutputArtifact[ModelBlessing],
    settings: Parameter[str],
    blend: InputArtifact[Model] = None,
) -> None:
    config = GateSettings.model_validate_json(settings)
    holdout, models = Holdout(*open_store(config, logs, window)), to_path(candidate.uri)
    parts = TrainedParts(
        holdout.store, models, to_path(sources.uri), to_path(blend.uri) if blend else None
    )
    decided = decide(
        config,
        holdout,
        parts.funnel,
        Evaluation.read(to_path(evaluation.uri)),
        BundleReference.read(to_path(live.uri)).folder,
        BlendSummary.read(to_path(blend.uri)) if blend else None,
    )
    decided.write(to_path(verdict.uri))
    verdict.set_int_custom_property("blessed", int(not decided.refusals))


def decide(
    config: GateSettings,
    holdout: Holdout,
    funnel: Callable[[], Funnel],
    evaluation: Evaluation,
    bundle: Path | None,
    blend: BlendSummary | None,
) -> Verdict:
    if not config.gate.enabled:
        return Verdict(live="the gate is off")
    live = compare_with_live(config, holdout, funnel, bundle)
    verdict = Verdict(live=live if isinstance(live, str) else live[0])
    verdict.refusals += gate_rules.refusals(evaluation, has_blend=blend is not None)
    if not isinstance(live, str):
        verdict.refusals += gate_rules.lags(*live)
    if evaluation.ranking:
        verdict.ranker_dropped = gate_rules.ranker_lag(evaluation.ranking)
    if evaluation.retrieval and blend and not verdict.ranker_dropped:
        verdict.ranker_dropped = gate_rules.order_lag(evaluation.retrieval, blend)
    return verdict
