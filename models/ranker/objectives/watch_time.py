"""Logistic regression weighted by watch time, whose odds are a watch time."""

from typing import Any

from nextwatch.models.ranker.objectives.objective import Objective, Outcomes
from nextwatch.schemas.sections import RankerScores


class WatchTime(Objective):
    """In the paper a click weighs its watch time and any other impression 1.

    That gives E[T] / (1 - P(click)). Counting a click as a negative too makes it E[T].
    """

    name = "watch_time"

    def weights(self, outcomes: Outcomes, settings: RankerScores) -> tuple[Any, Any]:
        clicked, weighting = outcomes["clicked"], settings.weighting
        positive = clicked if weighting == "equal" else clicked * outcomes["watch_time"]
        return positive, 1 - clicked * (weighting != "watch-time")
