"""How long a video is watched, if it is watched at all."""

from typing import Any

from nextwatch.models.ranker.objectives.objective import Objective, Outcomes
from nextwatch.schemas.sections import RankerScores


class SecondsIfWatched(Objective):
    """Only clicks count, each as its watch time against 1."""

    name = "seconds_if_watched"

    def applies(self, settings: RankerScores) -> bool:
        """The other weightings are the paper's experiments, which have one head."""
        return settings.weighting == "watch-time"

    def weights(self, outcomes: Outcomes, settings: RankerScores) -> tuple[Any, Any]:
        return outcomes["clicked"] * outcomes["watch_time"], outcomes["clicked"]
