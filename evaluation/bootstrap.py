"""Intervals, by resampling users."""

import numpy as np

from nextwatch.arrays.columns import Floats
from nextwatch.schemas.summary import Estimate

_RESAMPLES = 400


class Bootstrap:
    """One set of resamples for every figure about the same users, so differences are paired."""

    def __init__(self, users: int) -> None:
        random = np.random.default_rng(0)
        draws = random.multinomial(users, np.full(users, 1 / users), _RESAMPLES)
        self._counts = draws.astype(np.float32)  # [resamples, users]

    def mean(self, values: Floats, weights: Floats | None = None) -> Estimate:
        """The sum of `values` over the sum of `weights`, both [users]. Weights are 1 if None."""
        weights = np.ones(len(values)) if weights is None else weights
        totals = self._counts @ weights.astype(np.float32)
        means = (self._counts @ values.astype(np.float32))[totals > 0] / totals[totals > 0]
        low, high = np.quantile(means, [0.025, 0.975])
        return Estimate(value=values.sum() / weights.sum(), low=low, high=high)
