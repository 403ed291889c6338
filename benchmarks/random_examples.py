"""Either network, ready to train on random examples with Zipf-distributed ids."""

from pathlib import Path
from typing import Any

import numpy as np

from nextwatch.arrays.columns import Arrays
from nextwatch.models.candidate.model import CandidateModel, VideoFacts
from nextwatch.models.ranker.model import RankerModel
from nextwatch.models.sizes import batch_size, candidate_sizes, ranker_sizes
from nextwatch.models.training.backend import Backend
from nextwatch.models.training.loop import TrainingLoop
from nextwatch.models.training.training_set import TrainingSet
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import ExampleSpec, Kind, candidate_examples, ranker_examples

EXAMPLES = 200_000
_LENGTHS = {"history": 50, "searches": 20, "recently_watched": 10, "topics": 2}
_COLUMNS = {"path": "unused", "user": "user", "time": "time"}
SEARCHES = {"searches": _COLUMNS | {"query": "query"}}


def candidate(videos: int, settings: dict[str, Any], backend: Backend) -> TrainingLoop:
    """Each video has a channel and two topics, unless the settings leave descriptors out."""
    config, random = _config(settings), np.random.default_rng(0)
    spec = candidate_examples(config)
    ids = dict.fromkeys(spec.spaces, videos)
    examples, facts = _examples(spec, ids, random, {"weight": np.ones(EXAMPLES, np.float32)}), None
    if config.candidate.descriptors:
        topics, channels = (random.integers(1, n, (videos + 1, 1)) for n in (100, videos // 10))
        descriptors = np.hstack([topics, 100 + topics // 10, 200 + channels])
        facts = VideoFacts(descriptors, 10 * random.random(videos))
    sizes = candidate_sizes(config, ids, EXAMPLES)
    model = CandidateModel(spec.features, ids, examples.targets, sizes, config, facts)
    return TrainingLoop(
        model, examples, config.candidate, batch_size(config.candidate, EXAMPLES), 0, backend
    )


def ranker(videos: int, settings: dict[str, Any], backend: Backend) -> TrainingLoop:
    tables = {
        "impressions": _COLUMNS
        | {"video": "video", "clicked": "clicked", "watch_time": "seconds", "seed_video": "seed"},
        "videos": {"path": "unused", "id": "video", "channel": "channel", "topics": "topics"},
    }
    config, random = _config(settings | tables), np.random.default_rng(0)
    spec, ids = ranker_examples(config), {"video": videos, "channel": videos // 10, "topic": 100}
    clicked = (random.random(EXAMPLES) < 0.2).astype(np.float32)
    seconds = 60 * clicked * random.standard_exponential(EXAMPLES, np.float32)
    examples = _examples(spec, ids, random, {"clicked": clicked, "watch_time": seconds})
    sizes = ranker_sizes(config, ids, EXAMPLES)
    model = RankerModel(spec.features, ids, examples.targets, sizes, config)
    return TrainingLoop(
        model, examples, config.ranker, batch_size(config.ranker, EXAMPLES), 0, backend
    )


def _config(settings: dict[str, Any]) -> Config:
    watches = _COLUMNS | {"video": "video", "watch_time": "seconds"}
    return Config.model_validate({"watches": watches, **settings})


def _examples(
    spec: ExampleSpec, ids: dict[str, int], random: np.random.Generator, targets: Arrays
) -> TrainingSet:
    examples = targets | {name: random.random(EXAMPLES, np.float32) for name in ("age", "user_lot")}
    for field in spec.fields:
        if field.space:
            shape = (EXAMPLES, _LENGTHS[field.name]) if field.kind.is_list else EXAMPLES
            examples[field.name] = ((ids[field.space] + 1.0) ** random.random(shape)).astype("i4")
        elif field.kind is Kind.NUMBER and field in spec.features:
            examples[field.name] = random.random((EXAMPLES, 4), np.float32)
    return TrainingSet(iter([examples]), Path(), ["label", *targets])  # One block stays in memory.
