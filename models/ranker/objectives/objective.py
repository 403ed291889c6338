"""Something that the ranker predicts of an impression."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from nextwatch.schemas.features import Feature
from nextwatch.schemas.sections import RankerScores

Outcomes = Mapping[str, Any]
"""By field, [impressions] each: NumPy arrays, or tensors."""


class Objective(ABC):
    """One head of the ranker, trained by weighted logistic regression.

    Its output is the odds that it fits: the ratio of the expected positive and negative weights.
    """

    name: ClassVar[str]
    """That of its output in the exported ranker."""
    outcomes: ClassVar[tuple[Feature, ...]] = ()
    """Numbers that it needs in the examples, beside `clicked` and `watch_time`."""

    def applies(self, settings: RankerScores) -> bool:
        return True

    @abstractmethod
    def weights(self, outcomes: Outcomes, settings: RankerScores) -> tuple[Any, Any]:
        """How much each impression weighs as a positive and as a negative, by plain arithmetic."""
