"""A request for a list, checked and ready for the funnel."""

from collections.abc import Hashable
from dataclasses import dataclass

import pyarrow as pa

from nextwatch.features.moments import Moments
from nextwatch.serving.filters import Filters


@dataclass(frozen=True)
class Question:
    user: str | None
    at: Moments
    k: int
    ranked: bool
    filters: Filters
    others: pa.Table | None

    @property
    def kind(self) -> Hashable:
        """Questions of one kind can go through the funnel as one batch."""
        if self.others is not None:
            return id(self)
        return self.k, self.ranked, self.filters.key, self.at.timelines.outcomes_until
