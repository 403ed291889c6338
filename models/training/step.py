"""One step of training, for either model and on any device."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import keras
import numpy as np
from numpy.typing import NDArray

from nextwatch.arrays.columns import Arrays
from nextwatch.arrays.threads import ahead
from nextwatch.models.embeddings.embeddings import Bags
from nextwatch.models.layers.inputs import Tensor, Tensors
from nextwatch.models.model import Model, inputs_of, numbers
from nextwatch.models.training.backend import Backend
from nextwatch.models.training.packing import Packing
from nextwatch.schemas.sections import NetworkSettings


class TrainingStep:
    """Trains the layers with Adam on the device, and the batch's rows with Adagrad on the host."""

    def __init__(
        self, model: Model, example: Arrays, settings: NetworkSettings, seed: int, backend: Backend
    ) -> None:
        """`example` is any batch, from which the layers learn their shapes."""
        self.model, self.backend, self._settings = model, backend, settings
        self._random = np.random.default_rng(seed)
        model.outputs(model.inputs(example))
        self._training, self._validation = Feeder(model, backend), Feeder(model, backend)
        self._loss = backend.evaluator(self._validation.losses, model.layers)
        adam = keras.optimizers.Adam(beta_2=0.99)
        self._step = backend.trainer(self._training.losses, model.layers, adam)

    def train(self, steps: Iterable[tuple[Arrays, float]]) -> float:
        """A step on each batch, at its share of the learning rates. Returns the summed loss.

        While the device works on one batch, the host updates the rows of the one before and reads
        those of the next. So rows are always exactly one step stale, whichever is the faster.
        """
        settings, total = self._settings, 0.0
        waiting = deque[tuple[dict[str, Bags], float, Future[tuple[float, Arrays]]]]()

        def finish() -> float:
            located, pace, computed = waiting.popleft()
            loss, gradients = computed.result()
            self.model.embeddings.descend(located, gradients, pace * settings.embedding_rate)
            return float(loss)

        with ThreadPoolExecutor(1, "layers") as device:
            for plan, pace in ahead((self._plan(batch), pace) for batch, pace in steps):
                inputs, rate = self._training.on_device(plan), pace * settings.learning_rate
                waiting.append((plan.located, pace, device.submit(self._step, *inputs, rate)))
                total += finish() if len(waiting) > 1 else 0
            return total + (finish() if waiting else 0)

    def losses(self, batch: Arrays, offset: float) -> NDArray[np.float32]:
        """Of each example, the same for the same weights and offset. Batches are of one size."""
        plan = self._validation.plan(batch, offset)
        return np.asarray(self._loss(*self._validation.on_device(plan)))

    def _plan(self, batch: Arrays) -> "Plan":
        tower, random = self.model.layers.tower, self._random
        noise = tower.noise(len(batch["age"]), random, self.backend.precision)
        return self._training.plan(batch | noise, random.random())


@dataclass(frozen=True)
class Plan:
    """All of a batch's inputs that need no trained weight."""

    located: dict[str, Bags]
    numbers: Tensors


class Feeder:
    """Takes batches of one size to the device, and there to their losses."""

    def __init__(self, model: Model, backend: Backend) -> None:
        self._model, self._backend = model, backend
        self._first: tuple[dict[str, Bags], Packing] | None = None

    def plan(self, batch: Arrays, offset: float) -> Plan:
        model = self._model
        batch = batch | model.samples(batch, offset, self._backend.precision)
        located = model.embeddings.locate(model.training_features, batch)
        others = numbers(batch, located)
        self._first = self._first or (located, Packing(others))
        return Plan(located, self._backend.put(self._first[1].pack(others)))

    def on_device(self, plan: Plan) -> tuple[Tensors, Tensors]:
        """What `losses` takes."""
        return self._backend.put(self._model.embeddings.sums(plan.located)), plan.numbers

    def losses(self, sums: Tensors, packed: Tensors) -> Tensor:
        assert self._first
        located, packing = self._first
        inputs = inputs_of(located, sums, packing.unpack(packed))
        return self._model.losses(inputs, self._backend.precision)
