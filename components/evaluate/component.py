"""The Evaluate stage."""

from dataclasses import replace
from functools import partial

from tfx.types.standard_artifacts import Model, ModelEvaluation

from nextwatch.components.annotations import (
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import Counts, DailyTotals, Logs, TimeWindow, open_store
from nextwatch.components.evaluate.models import TrainedParts, load_network
from nextwatch.components.evaluate.replay import Replay
from nextwatch.evaluation import ranking
from nextwatch.evaluation.holdout import MOST_USERS, Holdout
from nextwatch.evaluation.samples import sample_users
from nextwatch.schemas.settings import ListSettings
from nextwatch.schemas.summary import (
    MODEL,
    UNRANKED,
    Estimate,
    Evaluation,
    RetrievalQuality,
    TrainingSummary,
)
from nextwatch.serving.ranking import expected_watch_time
from nextwatch.storage.files import to_path

RANKED_USERS = 5_000
"""Fewer than without a ranker, since each has up to hundreds of candidates to rank."""


@component
def evaluate(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    candidate: InputArtifact[Model],
    sources: InputArtifact[Counts],
    evaluation: OutputArtifact[ModelEvaluation],
    settings: Parameter[str],
    blend: InputArtifact[Model] = None,
    ranker: InputArtifact[Model] = None,
    totals: InputArtifact[DailyTotals] = None,
) -> None:
    config = ListSettings.model_validate_json(settings)
    store, span = open_store(config, logs, window, totals)
    model, counts = to_path(candidate.uri), to_path(sources.uri)
    holdout = Holdout(store, span, RANKED_USERS if ranker else MOST_USERS)
    holdout = holdout.after(TrainingSummary.read(model).origin.seen_until)
    parts = TrainedParts(store, model, counts, to_path(blend.uri) if blend else None)
    funnel = replace(parts.funnel(), ranker=load_network(to_path(ranker.uri)) if ranker else None)

    judged, freshness = Replay(config, holdout, parts, funnel).judged()
    result = Evaluation(retrieval=None, samples=sample_users(holdout, funnel), freshness=freshness)
    if judged:
        result.retrieval = judged.quality(len(funnel.corpus))
        if funnel.ranker:
            result.without_ranker = judged.served_as(UNRANKED).quality(len(funnel.corpus))
            result.end_to_end = _top_tens(result.retrieval)
    if funnel.ranker:
        scorers: dict[str, ranking.Scorer] = {
            ranking.RANKER: partial(expected_watch_time, funnel.ranker),
            ranking.CANDIDATE_SCORE: ranking.candidate_scorer(parts.network()),
            ranking.MEAN_WATCH_TIME: ranking.mean_watch_time,
        }
        result.ranking = ranking.judge_ranking(holdout, scorers)
    result.write(to_path(evaluation.uri))


def _top_tens(quality: RetrievalQuality) -> dict[str, dict[str, Estimate]]:
    return {
        order: {
            m: own for m, own in quality.recommenders[name].metrics.items() if m.endswith("@10")
        }
        for order, name in [("candidate order", UNRANKED), ("both stages", MODEL)]
    }
