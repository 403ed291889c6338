"""The shape of a simulated service, and its calendar."""

from dataclasses import dataclass

import numpy as np

FIRST_DAY = np.datetime64("2026-03-01")
DAY = 86_400
"""Inside the simulator, a time is a number of seconds since `FIRST_DAY` began in UTC."""


@dataclass(frozen=True)
class Service:
    """What to simulate. The defaults are the demo's."""

    users: int = 3_000
    videos: int = 1_500
    days: int = 21
    watches_per_user: float = 23
    """The approximate mean over the whole period. Some users watch far more, and a few nothing."""
    turnover: float = 0.3
    """The share of the catalogue that is uploaded during the period."""
    impressions: bool = True
    """Whether impressions are logged. The watches are the same either way."""
    searches: bool = True
    """Whether searches are logged. The watches are the same either way."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("users", "videos", "days", "watches_per_user"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be positive, got {getattr(self, name)}")
        if not 0 <= self.turnover < 1:
            raise ValueError(f"turnover must be at least 0 and below 1, got {self.turnover}")

    @property
    def watches(self) -> int:
        """About how many watches there will be."""
        return round(self.users * self.watches_per_user)
