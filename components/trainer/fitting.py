"""The training loop: early stopping on a late slice, then a short catch-up on the newest data."""

import math
import time
from collections.abc import Iterator

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from nextwatch.components.progress import report_progress
from nextwatch.components.trainer.training_set import TrainingSet
from nextwatch.features.arrays import Flags, Floats
from nextwatch.models import sizes
from nextwatch.models.embeddings import Batch
from nextwatch.models.model import Model
from nextwatch.models.training_step import Stepper
from nextwatch.schemas.config import Network
from nextwatch.schemas.summary import Check

VALIDATION_SHARE = 0.04
MOST_VALIDATION = 10_000
FEWEST_VALIDATION = 100
"""With fewer examples than this, stopping early would follow noise."""
FEWEST_STEPS = 300
"""A deep network can stand still for about this long before it starts to learn."""
RATE_CUT = 0.3
CUTS = 2
"""How often a stalled validation loss lowers the rate before it ends training."""
NEWEST_SHARE = 0.1
_VALIDATION_BATCH = 1_024


class Fitting:
    def __init__(self, model: Model, examples: TrainingSet, settings: Network, seed: int) -> None:
        self._examples, self._settings = examples, settings
        self._random = np.random.default_rng(seed)
        self._batch_size = sizes.batch_size(settings, len(examples))
        self.stepper = Stepper(model, examples.subset(np.arange(len(examples)) < 2), settings, seed)
        self.checks: list[Check] = []
        self.steps = 0
        self._seconds = 0.0

    @property
    def examples_per_second(self) -> float:
        return self.steps * self._batch_size / self._seconds

    def train(self) -> None:
        """From scratch, until the validation loss has stalled at every rate."""
        held = self._validation_slice()
        epoch = math.ceil(np.sum(~held) / self._batch_size)
        feed = self._feed(~held)
        if not held.any():
            self._check(self._run(feed, self._falling(FEWEST_STEPS)))
            return
        validation = self._examples.subset(held)
        most_steps, interval = (
            math.ceil(sizes.most_epochs(self._settings, len(held)) * epoch),
            np.clip(epoch // 4, 30, 2000),
        )
        best, best_loss, best_step, cuts = self._snapshot(), math.inf, 0, 0
        while self.steps < most_steps and cuts <= CUTS:
            steps = np.arange(self.steps, min(self.steps + interval, most_steps))
            # The rate also falls to zero over the last third, should training get that far.
            paces = RATE_CUT**cuts * np.minimum(1, 3 * (1 - steps / most_steps))
            training_loss = self._run(feed, paces)
            loss = self._validation_loss(validation)
            self._check(training_loss, loss)
            report_progress(
                advance=len(steps), total=most_steps, note=f"validation loss {loss:.3f}"
            )
            if loss < best_loss:
                best, best_loss, best_step = self._snapshot(), loss, self.steps
            elif self.steps >= FEWEST_STEPS and self.steps - best_step >= max(
                2 * interval, self.steps // 10
            ):
                self._restore(best)
                best_step, cuts = self.steps, cuts + 1
        self._restore(best)
        del best
        if self._settings.catch_up:
            self.catch_up(held)

    def speed(self, steps: int) -> float:
        """Examples per second over that many steps, once the step is compiled."""
        feed = self._feed(np.ones(len(self._examples), np.bool_))
        self._run(feed, self._falling(2))
        self._run(feed, self._falling(3))
        started = time.perf_counter()
        self._run(feed, self._falling(steps))
        return steps * self._batch_size / (time.perf_counter() - started)

    def newest(self, share: float) -> Flags:
        ages = self._examples.targets["age"]
        return np.asarray(ages <= np.quantile(ages, share))

    def catch_up(self, new: Flags) -> None:
        """One gentle pass over `new` examples, among as many others so that those are kept."""
        chosen = new | (self._random.random(len(new)) < new.mean())
        steps = math.ceil(chosen.sum() / self._batch_size)
        self._check(
            self._run(
                self._feed(chosen),
                RATE_CUT * self._falling(steps),
            )
        )

    def _validation_slice(self) -> Flags:
        """The newest examples of half the users. The other half keeps the newest videos known."""
        ages, lots = self._examples.targets["age"], self._examples.targets["user_lot"]
        wanted = min(int(VALIDATION_SHARE * len(ages)), MOST_VALIDATION)
        eligible = np.flatnonzero(lots < 0.5)
        held = np.zeros(len(ages), np.bool_)
        if FEWEST_VALIDATION <= wanted <= len(eligible):
            held[eligible[np.argpartition(ages[eligible], wanted - 1)[:wanted]]] = True
        return held

    def _falling(self, steps: int) -> Floats:
        return np.linspace(1, 0, steps, endpoint=False)

    def _feed(self, chosen: Flags) -> "_Feed":
        return _Feed(self._examples.batches(chosen, self._batch_size, self._random))

    def _run(self, feed: "_Feed", paces: Floats) -> float:
        """A step at each share of the learning rates. Returns the mean loss."""
        started, total, done = time.perf_counter(), 0.0, 0
        while done < len(paces):
            block, batches = feed.take(len(paces) - done)
            own_paces = tf.constant(paces[done : done + len(batches)], tf.float32)
            total += float(self.stepper.train(block, tf.constant(batches), own_paces)) * len(
                batches
            )
            done += len(batches)
        self.steps += done
        self._seconds += time.perf_counter() - started
        return total / done

    def _validation_loss(self, validation: Batch) -> float:
        count = len(validation["age"])
        starts = range(0, count, _VALIDATION_BATCH)
        losses = [
            self.stepper.loss(
                {
                    name: values[start : start + _VALIDATION_BATCH]
                    for name, values in validation.items()
                },
                tf.constant((number + 0.5) / len(starts), tf.float64),
            )
            for number, start in enumerate(starts)
        ]
        return float(sum(losses)) / count

    def _check(self, training_loss: float, validation_loss: float | None = None) -> None:
        self.checks.append(
            Check(step=self.steps, training_loss=training_loss, validation_loss=validation_loss)
        )

    def _snapshot(self) -> list[NDArray[np.float32]]:
        return [variable.numpy() for variable in self.stepper.variables]

    def _restore(self, snapshot: list[NDArray[np.float32]]) -> None:
        for variable, values in zip(self.stepper.variables, snapshot, strict=True):
            variable.assign(values)


class _Feed:
    """Hands out the batches of an endless series of blocks, any number at a time."""

    def __init__(self, blocks: Iterator[tuple[Batch, NDArray[np.int32]]]) -> None:
        self._blocks = blocks
        self._block: Batch = {}
        self._waiting = np.empty((0, 0), np.int32)

    def take(self, most: int) -> tuple[Batch, NDArray[np.int32]]:
        if not len(self._waiting):
            self._block, self._waiting = next(self._blocks)
        taken, self._waiting = self._waiting[:most], self._waiting[most:]
        return self._block, taken
