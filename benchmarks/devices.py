"""Checks that another device or backend computes what the CPU does, and times its step.

python benchmarks/devices.py cpu FILE                      saves what TensorFlow computes on the CPU
python benchmarks/devices.py gpu FILE                      compares TensorFlow on a GPU with that
KERAS_BACKEND=jax python benchmarks/devices.py gpu FILE    the same with JAX; `cpu` works too

All of them compute in float32. JAX is not among nextwatch's dependencies, so install it yourself.
"""

import sys
from pathlib import Path
from statistics import median

import keras
import numpy as np
from random_examples import SEARCHES, candidate, ranker

from nextwatch.arrays.columns import Arrays
from nextwatch.models.training.backend import Backend
from nextwatch.models.training.loop import TrainingLoop
from nextwatch.models.training.step import Feeder

LARGE = {"batch_size": 1024}
NETWORKS = {
    "default candidate": (candidate, 300_000, {"candidate": LARGE | {"width": 128}}),
    "default ranker": (ranker, 300_000, {"ranker": LARGE | {"layers": [256, 128, 64]}}),
    "paper's candidate": (candidate, 1_000_000, SEARCHES | {"preset": "paper", "candidate": LARGE}),
}
COMPARED, STEPS = 64, 30


def backend_on(device: str) -> Backend:
    if keras.backend.backend() == "jax":
        from jax_backend import JaxBackend

        return JaxBackend(device)
    from nextwatch.models.training.devices import training_device
    from nextwatch.models.training.tensorflow_backend import TensorFlowBackend

    return TensorFlowBackend(training_device(device), "float32")


def computed(loop: TrainingLoop) -> Arrays:
    """From the same weights on every backend, whose own random numbers differ."""
    step, random = loop.training_step, np.random.default_rng(0)
    model, backend, batch = step.model, step.backend, loop.examples.first(COMPARED)
    start = [random.normal(0, len(own) ** -0.5, own.shape) for own in model.layers.get_weights()]
    model.layers.set_weights(start)
    found = {"losses": step.losses(batch, 0.5)}

    feeder = Feeder(model, backend)
    descend = backend.trainer(feeder.losses, model.layers, keras.optimizers.SGD())
    _, of_sums = descend(*feeder.on_device(feeder.plan(batch, 0.5)), 1.0)
    moved = map(np.subtract, start, model.layers.get_weights())
    found["layers' gradients"] = np.concatenate([own.ravel()[:50_000] for own in moved])
    found["rows' gradients"] = np.concatenate([of_sums[own].ravel() for own in sorted(of_sums)])

    model.layers.set_weights(start)
    loop.speed(STEPS)
    return found | {f"losses after {STEPS} steps": step.losses(batch, 0.5)}


def main(device: str, file: Path) -> None:
    backend, saved, results = backend_on(device), np.load(file) if file.exists() else {}, {}
    for name, (build, videos, settings) in NETWORKS.items():
        loop = build(videos, settings, backend)
        found = {f"{name}: {what}": own for what, own in computed(loop).items()}
        for what in filter(saved.__contains__, found):
            error = np.linalg.norm(found[what] - saved[what]) / np.linalg.norm(saved[what])
            print(f"{what} differ by {error:.1e} of their norm")
        results |= found
        speed = median(loop.speed(200 if device == "gpu" else 10) for _ in range(3))
        print(f"{name}: {speed:,.0f} examples/s, {backend.name}", flush=True)
    if not saved:
        with file.open("wb") as stream:  # Given a name, NumPy would add an ending to it.
            np.savez(stream, **results)
        print(f"Saved to {file}, for the next run to compare with")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
