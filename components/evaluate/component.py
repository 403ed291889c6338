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
from nextwatch.components.artifacts import DailyTotals, Logs, TimeWindow, open_store
from nextwatch.components.evaluate.models import exact_retriever, load_network
from nextwatch.evaluation import ranking
from nextwatch.evaluation.baselines import baselines
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.retrieval import judge_end_to_end, judge_retrieval
from nextwatch.evaluation.samples import sample_users
from nextwatch.models.candidate.video_vectors import read_vectors
from nextwatch.schemas.settings import ListSettings
from nextwatch.schemas.summary import MODEL, Evaluation, TrainingSummary
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.ranking import expected_watch_time
from nextwatch.storage.files import to_path

END_TO_END_USERS = 1_000
"""Fewer than for the rest, since each has hundreds of candidates to rank."""


@component
def evaluate(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    candidate: InputArtifact[Model],
    evaluation: OutputArtifact[ModelEvaluation],
    settings: Parameter[str],
    ranker: InputArtifact[Model] = None,
    totals: InputArtifact[DailyTotals] = None,
) -> None:
    config = ListSettings.model_validate_json(settings)
    holdout, model = Holdout(*open_store(config, logs, window, totals)), to_path(candidate.uri)
    holdout = holdout.after(TrainingSummary.read(model).origin.seen_until)
    retriever = exact_retriever(model, config)
    funnel = Funnel(retriever, load_network(to_path(ranker.uri)) if ranker else None)
    retrievers = {MODEL: retriever, **baselines(holdout.store, holdout.window)}
    result = Evaluation(
        retrieval=judge_retrieval(holdout, retrievers), samples=sample_users(holdout, funnel)
    )
    if funnel.ranker:
        scorers: dict[str, ranking.Scorer] = {
            ranking.RANKER: partial(expected_watch_time, funnel.ranker),
            ranking.CANDIDATE_SCORE: ranking.candidate_scorer(retriever, read_vectors(model)),
            ranking.MEAN_WATCH_TIME: ranking.mean_watch_time,
        }
        result.ranking = ranking.judge_ranking(holdout, scorers)
        result.end_to_end = judge_end_to_end(replace(holdout, most_users=END_TO_END_USERS), funnel)
    result.write(to_path(evaluation.uri))
