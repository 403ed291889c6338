"""Compares a new candidate model with the live one, on watches that neither trained on."""

from dataclasses import replace
from pathlib import Path

from nextwatch.components.evaluate.holdout import Holdout
from nextwatch.components.evaluate.models import exact_retriever
from nextwatch.components.evaluate.retrieval import MODEL, judge_retrieval
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.output import Output
from nextwatch.schemas.summary import RetrievalQuality
from nextwatch.schemas.time import to_moment
from nextwatch.serving.bundle import Bundle
from nextwatch.serving.recommender import Recommender

LIVE = "the live bundle"
HEAD_START = 0.25
"""The share of the hold-out that the live model may have trained on. More would favour it."""


def compare_with_live(holdout: Holdout, model: Path) -> RetrievalQuality | str:
    """The comparison, or why there is none."""
    config, window = holdout.store.config, holdout.window
    if not (current := Output(config.output).current).exists():
        return "there is no live bundle"
    try:
        bundle = Bundle.open(current)
    except InputError as error:
        return f"the live bundle cannot be loaded: {error}"
    live_end = to_moment(bundle.manifest.as_of)
    if window.cutoff is None or (
        live_end - window.cutoff > HEAD_START * (window.as_of - window.cutoff)
    ):
        return "the live bundle trained on the hold-out"
    if bundle.manifest.config.searches and not config.searches:
        return "the live bundle needs searches, which this run lacks"

    unseen = window.model_copy(update={"cutoff": max(window.cutoff, live_end)})
    retrievers = {MODEL: exact_retriever(model, config), LIVE: Recommender(bundle).stages.retriever}
    quality = judge_retrieval(replace(holdout, window=unseen), retrievers)
    return quality or "nobody watched anything in the hold-out"
