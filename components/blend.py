"""The Blend stage: learns to weigh the sources, from watches that none of them has seen."""

from dataclasses import replace

from tfx.types.standard_artifacts import Model

from nextwatch.components.annotations import InputArtifact, OutputArtifact, Parameter, component
from nextwatch.components.artifacts import Counts, Logs, TimeWindow, open_store
from nextwatch.components.evaluate.models import TrainedParts
from nextwatch.evaluation.blend_lists import blend_lists, influences
from nextwatch.evaluation.holdout import Holdout
from nextwatch.models.blend.training import FEWEST_LISTS, train_blend
from nextwatch.schemas.settings import BlendSettings
from nextwatch.schemas.summary import BlendSummary, TrainingSummary
from nextwatch.serving.nomination import starting_weights
from nextwatch.storage.files import to_path


@component
def learn_blend(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    candidate: InputArtifact[Model],
    sources: InputArtifact[Counts],
    blend: OutputArtifact[Model],
    settings: Parameter[str],
) -> None:
    config, model = BlendSettings.model_validate_json(settings), to_path(candidate.uri)
    holdout = Holdout(*open_store(config, logs, window))
    holdout = holdout.after(TrainingSummary.read(model).origin.seen_until)
    parts = TrainedParts(holdout.store, model, to_path(sources.uri))
    is_replayed = config.serving.update_interval or parts.sources.growth.is_fast
    funnel, updates = parts.funnel(), parts.sources.ends[1:] if is_replayed else []
    lists = blend_lists(holdout, funnel, updates, parts.funnel)
    trained = train_blend(lists, starting_weights(funnel.sources), config.seed)
    share = holdout.clicked_share() if config.has_ranker else 1
    replace(trained, clicked_share=share).write(to_path(blend.uri))
    BlendSummary(
        lists=len(lists.labels),
        learned=len(lists.labels) >= FEWEST_LISTS,
        influences=influences(trained, funnel.sources, lists),
        clicked_share=share,
    ).write(to_path(blend.uri))
