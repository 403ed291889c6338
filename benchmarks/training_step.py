"""Times the candidate network's training step on random examples.

python benchmarks/training_step.py --paper   the paper's size, and the memory it takes
python benchmarks/training_step.py --full    the sampled softmax against the full one, at 1,000,000
"""

import argparse
import resource

from harness import NETWORK
from random_examples import SEARCHES, candidate

from nextwatch.models.training.devices import training_device
from nextwatch.models.training.tensorflow_backend import TensorFlowBackend


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--paper", action="store_true")
    choice.add_argument("--full", action="store_true")
    arguments, backend = parser.parse_args(), TensorFlowBackend(training_device("auto"))
    if arguments.full:
        for negatives, steps in [(2048, 200), ("all", 3)]:
            network = NETWORK | {"negatives": negatives, "batch_size": 256}
            own = candidate(10**6, {"preset": "paper", "candidate": network}, backend)
            print(f"{negatives} negatives: {own.speed(steps):,.0f} examples/s")
    else:
        settings = SEARCHES | {"preset": "paper", "candidate": {"epochs": 0.25}}
        paper = candidate(10**6, settings, backend)
        paper.train()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        losses = " ".join(f"{check.validation_loss:.2f}" for check in paper.checks)
        print(f"{paper.steps} steps, {paper.examples_per_second:,.0f} examples/s")
        print(f"peak memory {peak:.1f} GiB; validation losses {losses}")


if __name__ == "__main__":
    main()
