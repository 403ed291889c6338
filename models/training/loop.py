"""The training loop: early stopping on a late slice, then a short catch-up on the newest data."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from nextwatch.arrays.columns import Flags, Floats
from nextwatch.models import sizes
from nextwatch.models.layers.embeddings import Batch
from nextwatch.models.model import Model
from nextwatch.models.training.early_stopping import FEWEST_STEPS, RATE_CUT, EarlyStopping
from nextwatch.models.training.step import TrainingStep
from nextwatch.models.training.training_set import Block, Feed, TrainingSet
from nextwatch.progress import report_progress
from nextwatch.schemas.sections import NetworkSettings
from nextwatch.schemas.summary import Check

VALIDATION_SHARE = 0.04
MOST_VALIDATION = 10_000
FEWEST_VALIDATION = 100
"""With fewer examples than this, stopping early would follow noise."""
_VALIDATION_BATCH = 1_024
_WARM_STEPS, _WARM_PACE = 0.22, 0.8
"""A warm start's shares of the steps and of the learning rates that one from scratch takes."""
_WARM_OLDER = 0.25
"""How often it sees an older example, against a new one."""


class TrainingLoop:
    def __init__(
        self,
        model: Model,
        examples: TrainingSet,
        settings: NetworkSettings,
        batch_size: int,
        seed: int,
        devices: Sequence[str] = (),
    ) -> None:
        self._examples, self._settings = examples, settings
        self._random = np.random.default_rng(seed)
        replicas = max(len(devices), 1)
        self._batch_size = math.ceil(batch_size / replicas) * replicas
        self.training_step = TrainingStep(model, examples.first(2), settings, seed, devices)
        self.checks: list[Check] = []
        self.steps = 0
        self._seconds = self._validation_seconds = 0.0

    @property
    def examples_per_second(self) -> float:
        return self.steps * self._batch_size / self._seconds

    @property
    def seconds(self) -> float:
        return self._seconds + self._validation_seconds

    @property
    def passes(self) -> float:
        return self.steps * self._batch_size / len(self._examples)

    def train(self) -> None:
        """From scratch, until the validation loss has stalled at every rate."""
        held = self._validation_slice()
        if not held.any():
            self._check(self._run(self._feed(~held), _falling(FEWEST_STEPS)))
            return
        self._stop_early(~held, self._examples.subset(held))
        if self._settings.catch_up:
            self.catch_up(held)

    def speed(self, steps: int) -> float:
        """Examples per second over that many steps, once the step is compiled."""
        feed = self._feed(np.ones(len(self._examples), np.bool_))
        self._run(feed, _falling(2))
        started = time.perf_counter()
        self._run(feed, _falling(steps))
        return steps * self._batch_size / (time.perf_counter() - started)

    def newest(self, share: float) -> Flags:
        ages = self._examples.targets["age"]
        return np.asarray(ages <= np.quantile(ages, share))

    def catch_up(self, new: Flags, fewest_steps: int = 1) -> None:
        """One gentle pass over `new` examples, among as many others so that those are kept."""
        chosen = new | (self._random.random(len(new), np.float32) < new.mean())
        paces = RATE_CUT * _falling(max(steps := self._steps_in(chosen), fewest_steps))
        if self._settings.catch_up:  # Several passes at the full pace would learn them by heart.
            paces *= math.sqrt(steps / len(paces))
        self._check(self._run(self._feed(chosen), paces))

    def carry_on(self, new: Flags, passes: float) -> None:
        """From an earlier night's weights, which took that many `passes` to learn from scratch."""

        def blocks() -> Iterator[Block]:
            while True:
                chosen = new | (self._random.random(len(new), np.float32) < _WARM_OLDER)
                chosen |= not chosen.any()
                yield next(self._examples.batches(chosen, self._batch_size, self._random))

        steps = math.ceil(_WARM_STEPS * passes * len(new) / self._batch_size)
        self._check(self._run(Feed(blocks()), _WARM_PACE * _falling(steps)))

    def _stop_early(self, chosen: Flags, validation: Batch) -> None:
        epochs, feed = sizes.most_epochs(self._settings, len(chosen)), self._feed(chosen)
        stopping = EarlyStopping(self.training_step.variables, self._steps_in(chosen), epochs)
        while not stopping.done:
            paces = stopping.next_paces()
            training_loss, loss = self._run(feed, paces), self._validation_loss(validation)
            self._check(training_loss, loss)
            stopping.check(loss)
            note = f"validation loss {loss:.3f}"
            report_progress(advance=len(paces), total=stopping.most_steps, note=note)

    def _steps_in(self, chosen: Flags) -> int:
        return math.ceil(int(chosen.sum()) / self._batch_size)

    def _validation_slice(self) -> Flags:
        """The newest examples of half the users. The other half keeps the newest videos known."""
        ages, lots = self._examples.targets["age"], self._examples.targets["user_lot"]
        wanted = min(int(VALIDATION_SHARE * len(ages)), MOST_VALIDATION)
        eligible = np.flatnonzero(lots < 0.5)
        held = np.zeros(len(ages), np.bool_)
        if FEWEST_VALIDATION <= wanted <= len(eligible):
            held[eligible[np.argpartition(ages[eligible], wanted - 1)[:wanted]]] = True
        return held

    def _feed(self, chosen: Flags) -> Feed:
        return Feed(self._examples.batches(chosen, self._batch_size, self._random))

    def _run(self, feed: Feed, paces: Floats) -> float:
        """A step at each share of the learning rates. Returns the mean loss."""
        started, total, done = time.perf_counter(), 0.0, 0
        while done < len(paces):
            block, batches = feed.take(len(paces) - done)
            own_paces = tf.constant(paces[done : done + len(batches)], tf.float32)
            loss = self.training_step.train(block, tf.constant(batches), own_paces)
            total += float(loss) * len(batches)
            done += len(batches)
        self.steps += done
        self._seconds += time.perf_counter() - started
        return total / done

    def _validation_loss(self, validation: Batch) -> float:
        started, total, count = time.perf_counter(), 0.0, len(validation["age"])
        starts = range(0, count, _VALIDATION_BATCH)
        for number, start in enumerate(starts):
            batch = {name: v[start : start + _VALIDATION_BATCH] for name, v in validation.items()}
            offset = tf.constant((number + 0.5) / len(starts), tf.float64)
            total += float(self.training_step.loss(batch, offset))
        self._validation_seconds += time.perf_counter() - started
        return total / count

    def _check(self, training_loss: float, validation_loss: float | None = None) -> None:
        self.checks.append(
            Check(step=self.steps, training_loss=training_loss, validation_loss=validation_loss)
        )


def _falling(steps: int) -> Floats:
    return np.linspace(1, 0, steps, endpoint=False)
