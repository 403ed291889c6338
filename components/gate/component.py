"""The Gate stage."""

from pathlib import Path

from tfx.types.standard_artifacts import Model, ModelBlessing, ModelEvaluation

from nextwatch.components.annotations import (
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import Logs, TimeWindow, open_store
from nextwatch.components.gate.live import compare_with_live
from nextwatch.evaluation import gate_rules
from nextwatch.evaluation.holdout import Holdout
from nextwatch.schemas.settings import GateSettings
from nextwatch.schemas.summary import BundleReference, Evaluation, Verdict
from nextwatch.storage.files import to_path


@component
def gate(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    candidate: InputArtifact[Model],
    evaluation: InputArtifact[ModelEvaluation],
    live: InputArtifact[Model],
    verdict: OutputArtifact[ModelBlessing],
    settings: Parameter[str],
) -> None:
    config = GateSettings.model_validate_json(settings)
    holdout = Holdout(*open_store(config, logs, window))
    decided = decide(
        config,
        holdout,
        to_path(candidate.uri),
        Evaluation.read(to_path(evaluation.uri)),
        BundleReference.read(to_path(live.uri)).folder,
    )
    decided.write(to_path(verdict.uri))
    verdict.set_int_custom_property("blessed", int(not decided.refusals))


def decide(
    config: GateSettings, holdout: Holdout, model: Path, evaluation: Evaluation, bundle: Path | None
) -> Verdict:
    if not config.gate.enabled:
        return Verdict(live="the gate is off")
    live = compare_with_live(config, holdout, model, bundle)
    verdict = Verdict(live=live if isinstance(live, str) else live[0])
    if evaluation.retrieval:
        verdict.refusals += [
            *gate_rules.lags(evaluation.retrieval),
            *gate_rules.sameness(evaluation.retrieval),
        ]
    if not isinstance(live, str):
        verdict.refusals += gate_rules.lags(*live)
    if evaluation.ranking:
        verdict.ranker_dropped = gate_rules.ranker_lag(evaluation.ranking)
    return verdict
