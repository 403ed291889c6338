"""What the ranker predicts. Each objective is one file here, and one name in this list."""

from nextwatch.models.ranker.objectives.objective import Objective
from nextwatch.models.ranker.objectives.seconds_if_watched import SecondsIfWatched
from nextwatch.models.ranker.objectives.watch_time import WatchTime

OBJECTIVES: list[Objective] = [WatchTime(), SecondsIfWatched()]
