"""Compares the new and the live lists, before their rankers, on watches that neither trained on."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from nextwatch.bundles.bundle import Bundle
from nextwatch.errors import BrokenBundleError, InputError
from nextwatch.evaluation.baselines import Compared, compared
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.lists import Judged
from nextwatch.features.moments import Moments
from nextwatch.schemas.features import SEARCH_SPACE, candidate_examples
from nextwatch.schemas.settings import GateSettings
from nextwatch.schemas.summary import MODEL, RetrievalQuality
from nextwatch.schemas.time import to_moment
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.loading import load_funnel
from nextwatch.serving.sources.network import NetworkSource

LIVE = "the live bundle"


def compare_with_live(
    config: GateSettings, holdout: Holdout, funnel: Callable[[], Funnel], folder: Path | None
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

    head_start = max(0, live_end - window.cutoff) / (window.as_of - window.cutoff)
    try:
        theirs = load_funnel(bundle, holdout.store.catalogue, with_ranker=False)
    except InputError as error:
        return f"the live bundle cannot be loaded: {error}"
    ours = funnel()
    theirs = _on_counts_of(ours, theirs) if head_start else theirs

    def lists(at: Moments) -> Compared:
        return compared(ours, [], at) | {LIVE: compared(theirs, [], at)[MODEL]}

    if not (judged := Judged.of(holdout.after(live_end), lists)):
        return "nobody watched anything that neither model trained on"
    return judged.quality(len(ours.corpus)), head_start


def _on_counts_of(ours: Funnel, theirs: Funnel) -> Funnel:
    """Fresher counts can win by any margin, and the new bundle will have the freshest of all."""
    if not ours.blend or not theirs.blend or ours.blend.signals != theirs.blend.signals:
        return theirs
    sources = [
        replace(other, corpus=ours.corpus) if isinstance(other, NetworkSource) else own
        for own, other in zip(ours.sources, theirs.sources, strict=True)
    ]
    return Funnel(ours.corpus, sources, theirs.blend)
