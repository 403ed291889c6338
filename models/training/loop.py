"""The training loop: early stopping on a late slice, then a short catch-up on the newest data."""

import math
import time
from collections.abc import Iterator

import numpy as np

from nextwatch.arrays.columns import Arrays, Flags, Floats
from nextwatch.models import sizes
from nextwatch.models.model import Model
from nextwatch.models.training.backend import Backend
from nextwatch.models.training.early_stopping import FEWEST_STEPS, RATE_CUT, EarlyStopping
from nextwatch.models.training.step import TrainingStep
from nextwatch.models.training.training_set import TrainingSet, whole_batches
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
        backend: Backend,
    ) -> None:
        self.examples, self._settings = examples, settings
        self._random = np.random.default_rng(seed)
        self._batch_size = batch_size
        self.training_step = TrainingStep(model, examples.first(2), settings, seed, backend)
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
        return self.steps * self._batch_size / len(self.examples)

    def train(self) -> None:
        """From scratch, until the validation loss has stalled at every rate."""
        held = self._validation_slice()
        if not held.any():
            self._check(self._run(self._feed(~held), _falling(FEWEST_STEPS)))
            return
        self._stop_early(~held, self.examples.subset(held))
        if self._settings.catch_up:
            self.catch_up(held)

    def speed(self, steps: int) -> float:
        """Examples per second over that many steps, once the step is compiled."""
        feed = self._feed(np.ones(len(self.examples), np.bool_))
        self._run(feed, _falling(2))
        started = time.perf_counter()
        self._run(feed, _falling(steps))
        return steps * self._batch_size / (time.perf_counter() - started)

    def newest(self, share: float) -> Flags:
        ages = self.examples.targets["age"]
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

        def batches() -> Iterator[Arrays]:
            while True:
                chosen = new | (self._random.random(len(new), np.float32) < _WARM_OLDER)
                chosen |= not chosen.any()
                blocks = self.examples.shuffled_blocks(chosen, self._batch_size, self._random)
                yield from next(blocks)

        steps = math.ceil(_WARM_STEPS * passes * len(new) / self._batch_size)
        self._check(self._run(batches(), _WARM_PACE * _falling(steps)))

    def _stop_early(self, chosen: Flags, validation: Arrays) -> None:
        epochs, feed = sizes.most_epochs(self._settings, len(chosen)), self._feed(chosen)
        stopping = EarlyStopping(self.training_step.model, self._steps_in(chosen), epochs)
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
        ages, lots = self.examples.targets["age"], self.examples.targets["user_lot"]
        wanted = min(int(VALIDATION_SHARE * len(ages)), MOST_VALIDATION)
        eligible = np.flatnonzero(lots < 0.5)
        held = np.zeros(len(ages), np.bool_)
        if FEWEST_VALIDATION <= wanted <= len(eligible):
            held[eligible[np.argpartition(ages[eligible], wanted - 1)[:wanted]]] = True
        return held

    def _feed(self, chosen: Flags) -> Iterator[Arrays]:
        return self.examples.batches(chosen, self._batch_size, self._random)

    def _run(self, feed: Iterator[Arrays], paces: Floats) -> float:
        """A step at each share of the learning rates. Returns the mean loss."""
        started = time.perf_counter()
        total = self.training_step.train((next(feed), float(pace)) for pace in paces)
        self.steps += len(paces)
        self._seconds += time.perf_counter() - started
        return total / (len(paces) * self._batch_size)

    def _validation_loss(self, validation: Arrays) -> float:
        started, count = time.perf_counter(), len(validation["age"])
        parts = math.ceil(count / _VALIDATION_BATCH)
        batches = whole_batches(validation, np.arange(count), math.ceil(count / parts))
        losses = [
            self.training_step.losses(own, (n + 0.5) / parts) for n, own in enumerate(batches)
        ]
        self._validation_seconds += time.perf_counter() - started
        return float(np.concatenate(losses)[:count].mean(dtype=np.float64))

    def _check(self, training_loss: float, validation_loss: float | None = None) -> None:
        self.checks.append(
            Check(step=self.steps, training_loss=training_loss, validation_loss=validation_loss)
        )


def _falling(steps: int) -> Floats:
    return np.linspace(1, 0, steps, endpoint=False)
