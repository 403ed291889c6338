"""Lowers the learning rates each time the validation loss stalls, and in the end stops."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from nextwatch.arrays.columns import Floats

FEWEST_STEPS = 300
"""A deep network can stand still for about this long before it starts to learn."""
RATE_CUT = 0.3
CUTS = 2


class EarlyStopping:
    """Args:
    variables: What is learned. A stall, and the end, take them back to their best values.
    epoch: The steps in one pass over the examples.
    """

    def __init__(self, variables: Sequence[tf.Variable], epoch: int, most_epochs: float) -> None:
        self.most_steps = math.ceil(most_epochs * epoch)
        self._interval = min(max(epoch // 4, 30), 2_000)
        self._variables = variables
        self._best = list[tf.Tensor]()
        self._best_loss = math.inf
        self._step = self._waiting_since = self._cuts = 0

    @property
    def done(self) -> bool:
        return self._step >= self.most_steps or self._cuts > CUTS

    def next_paces(self) -> Floats:
        """The share of the learning rates for each step until the next check."""
        steps = np.arange(self._step, min(self._step + self._interval, self.most_steps))
        self._step += len(steps)
        # The pace also falls to zero over the last third, should training get that far.
        return np.asarray(RATE_CUT**self._cuts * np.minimum(1, 3 * (1 - steps / self.most_steps)))

    def check(self, loss: float) -> None:
        patience = max(2 * self._interval, self._step // 10)
        if loss < self._best_loss:
            self._best_loss, self._waiting_since = loss, self._step
            self._best.clear()  # First, so that large tables are never held three times.
            if not self.done:
                with tf.device("CPU"):
                    self._best += map(tf.identity, self._variables)
        elif self.done or self._step >= max(FEWEST_STEPS, self._waiting_since + patience):
            for variable, values in zip(self._variables, self._best, strict=False):
                variable.assign(values)
            self._waiting_since, self._cuts = self._step, self._cuts + 1
