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
from nextwatch.components.evaluate.holdout import Holdout
from nextwatch.components.gate import rules
from nextwatch.components.gate.live import compare_with_live
from nextwatch.schemas.settings import GateSettings
from nextwatch.schemas.storage import place
from nextwatch.schemas.summary import Evaluation, Verdict


@component
def gate(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    candidate: InputArtifact[Model],
    evaluation: InputArtifact[ModelEvaluation],
    verdict: OutputArtifact[ModelBlessing],
    settings: Parameter[str],
) -> None:
    config = GateSettings.model_validate_json(settings)
    holdout = Holdout(*open_store(config, logs, window))
    decided = decide(config, holdout, place(candidate.uri), Evaluation.read(place(evaluation.uri)))
    decided.write(place(verdict.uri))
    verdict.set_int_custom_property("blessed", int(not decided.refusals))


def decide(config: GateSettings, holdout: Holdout, model: Path, evaluation: Evaluation) -> Verdict:
    if not config.gate.enabled:
        return Verdict(live="the gate is off")
    live = compare_with_live(config, holdout, model)
    verdict = Verdict(live=live if isinstance(live, str) else live[0])
    if evaluation.retrieval:
        verdict.refusals += [
            *rules.lags(evaluation.retrieval),
            *rules.sameness(evaluation.retrieval),
        ]
    if not isinstance(live, str):
        verdict.refusals += rules.lags(*live)
    if evaluation.ranking:
        verdict.ranker_dropped = rules.ranker_lag(evaluation.ranking)
    return verdict
