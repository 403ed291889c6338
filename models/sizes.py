"""Sizes that follow the data, for the settings that are left at `auto`."""

import math
from collections.abc import Mapping

from nextwatch.schemas.features import SEARCH_SPACE, VIDEO_SPACE
from nextwatch.schemas.sections import NetworkSettings, Serving
from nextwatch.schemas.settings import (
    CandidateTrainerSettings,
    RankerTrainerSettings,
)
from nextwatch.schemas.summary import Sizes

_FEW_EXAMPLES = 20_000
_MANY_EXAMPLES = 500_000
_MANY_PER_VIDEO = 100
_EXAMPLES_SEEN = 12_000_000


def embedding_width(vocabulary: int) -> int:
    """Grows with the logarithm of the vocabulary, to the paper's 32 for a million ids."""
    return max(2, round(1.6 * math.log2(vocabulary + 1)))


def candidate_sizes(
    config: CandidateTrainerSettings, vocabularies: Mapping[str, int], examples: int
) -> Sizes:
    width, layers = config.candidate.width, config.candidate.layers
    if width == "auto":
        width = 32 if examples < _FEW_EXAMPLES else 64
        if examples >= max(_MANY_EXAMPLES, _MANY_PER_VIDEO * vocabularies[VIDEO_SPACE]):
            width = 128
    widths = _widths(vocabularies) | {VIDEO_SPACE: width, SEARCH_SPACE: width}
    return Sizes(widths=widths, layers=[4 * width] if layers == "auto" else layers)


def ranker_sizes(
    config: RankerTrainerSettings, vocabularies: Mapping[str, int], examples: int
) -> Sizes:
    layers = config.ranker.layers
    if layers == "auto":
        layers = [128, 64] if examples < _MANY_EXAMPLES else [256, 128, 64]
    return Sizes(widths=_widths(vocabularies), layers=layers)


def _widths(vocabularies: Mapping[str, int]) -> dict[str, int]:
    return {name: embedding_width(ids) for name, ids in vocabularies.items()}


def most_epochs(settings: NetworkSettings, examples: int) -> float:
    """A small log is passed over until it stops teaching, and a huge one twice."""
    if settings.epochs != "auto":
        return settings.epochs
    return min(max(_EXAMPLES_SEEN / examples, 2), 30)


def batch_size(settings: NetworkSettings, examples: int) -> int:
    """A power of two that gives an epoch at least a hundred steps, where that is practical."""
    if settings.batch_size != "auto":
        return settings.batch_size
    largest = 512 if examples < _MANY_EXAMPLES else 1024
    return min(largest, 1 << int(math.log2(max(examples / 100, 32))))


def candidate_count(serving: Serving, videos: int) -> int:
    """The ranker learned from videos that were shown, and misjudges much of a small catalogue."""
    if serving.candidates != "auto":
        return serving.candidates
    return min(max(videos // 50, 50), 300)
