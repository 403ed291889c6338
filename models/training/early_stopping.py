"""Lowers the learning rates each time the validation loss stalls, and in the end stops."""

import math
from collections.abc import Sequence

import numpy as np

from nextwatch.arrays.columns import Floats
from nextwatch.models.model import Model

FEWEST_STEPS = 300
"""A deep network can stand still for about this long before it starts to learn."""
RATE_CUT = 0.3
CUTS = 2


class EarlyStopping:
    """Args:
    model: A stall, and the end, take it back to its best weights.
    epoch: The steps in one pass over the examples.
    """

    def __init__(self, model: Model, epoch: int, most_epochs: float) -> None:
        self.most_steps = math.ceil(most_epochs * epoch)
        self._interval = min(max(epoch // 4, 30), 2_000)
        self._layers = model.layers
        self._tables = [table.values for table in model.embeddings.tables.values()]
        self._best_layers = list[Floats]()
        self._best_tables = [np.empty_like(table) for table in self._tables]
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
            if not self.done:
                self._best_layers = self._layers.get_weights()
                _copy(self._tables, self._best_tables)
        elif self.done or self._step >= max(FEWEST_STEPS, self._waiting_since + patience):
            if self._best_layers:
                self._layers.set_weights(self._best_layers)
                _copy(self._best_tables, self._tables)
            self._waiting_since, self._cuts = self._step, self._cuts + 1


def _copy(sources: Sequence[Floats], targets: Sequence[Floats]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[:] = source
