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
from nextwatch.components.evaluate.models import exact_network, load_network, trained_funnel
from nextwatch.evaluation import ranking
from nextwatch.evaluation.baselines import BASELINES, compared
from nextwatch.evaluation.holdout import MOST_USERS, Holdout
from nextwatch.evaluation.lists import Judged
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
from nextwatch.serving.sources.stored import read_counted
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
    network = exact_network(store, model, counts)
    funnel = trained_funnel(network, store, counts, to_path(blend.uri) if blend else None)
    funnel = replace(funnel, ranker=load_network(to_path(ranker.uri)) if ranker else None)
    unserved = [name for name in BASELINES if name not in {own.name for own in funnel.sources}]
    alone = [
        *(own for own in funnel.sources[::-1] if blend and own.is_on),
        *read_counted(counts, unserved, funnel.corpus, config),
    ]

    result = Evaluation(retrieval=None, samples=sample_users(holdout, funnel))
    if judged := Judged.of(holdout, partial(compared, funnel, alone)):
        result.retrieval = judged.quality(len(funnel.corpus))
        if funnel.ranker:
            result.without_ranker = judged.served_as(UNRANKED).quality(len(funnel.corpus))
            result.end_to_end = _top_tens(result.retrieval)
    if funnel.ranker:
        scorers: dict[str, ranking.Scorer] = {
            ranking.RANKER: partial(expected_watch_time, funnel.ranker),
            ranking.CANDIDATE_SCORE: ranking.candidate_scorer(network),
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
