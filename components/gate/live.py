"""Compares a new candidate model with the live one, on watches that neither trained on."""

from pathlib import Path

from nextwatch.bundles.bundle import Bundle
from nextwatch.components.evaluate.models import exact_retriever
from nextwatch.errors import BrokenBundleError
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.retrieval import judge_retrieval
from nextwatch.schemas.features import SEARCH_SPACE, candidate_examples
from nextwatch.schemas.settings import GateSettings
from nextwatch.schemas.summary import MODEL, RetrievalQuality
from nextwatch.schemas.time import to_moment
from nextwatch.serving.recommender import Recommender

LIVE = "the live bundle"


def compare_with_live(
    config: GateSettings, holdout: Holdout, model: Path, folder: Path | None
) -> tuple[RetrievalQuality, float] | str:
    """The comparison and the share of the hold-out that the live model trained on, or why none."""
    if not folder:
        return "there is no live bundle"
    try:
        bundle = Bundle.open(folder)
    except BrokenBundleError as error:
        return f"the live bundle cannot be loaded: {error}"
    live, window = bundle.manifest, holdout.window
    live_end = to_moment(live.as_of)
    if window.cutoff is None or live_end >= window.as_of:
        return "the live bundle trained on the hold-out"
    kinds = {feature.name: feature.kind for feature in candidate_examples(config).features}
    for feature in candidate_examples(bundle.manifest.config).features:
        is_absent = feature.space == SEARCH_SPACE and not config.searches
        if is_absent or kinds.get(feature.name, feature.kind) is not feature.kind:
            return f"these logs no longer give the live bundle's feature {feature.name}"

    if not set(live.config.watches.bare.arrow_schema.names) <= set(
        config.watches.arrow_schema.names
    ) or (live.config.watches.min_share and not (config.videos and config.videos.duration)):
        return "these logs no longer tell which plays the live bundle counts as watches"

    retrievers = {MODEL: exact_retriever(model, config), LIVE: Recommender(bundle).funnel.retriever}
    quality = judge_retrieval(holdout.after(live_end), retrievers)
    if not quality:
        return "nobody watched anything that neither model trained on"
    head_start = max(0, live_end - window.cutoff) / (window.as_of - window.cutoff)
    return quality, head_start
