"""Times the candidate network's training step on random examples with Zipf-distributed ids.

python benchmarks/training_step.py --paper   the paper's size, and the memory it takes
python benchmarks/training_step.py --full    the sampled softmax against the full one, at 1,000,000
"""

import argparse
import resource
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import NETWORK

from nextwatch.models.candidate.model import CandidateModel
from nextwatch.models.sizes import batch_size, candidate_sizes
from nextwatch.models.training.loop import TrainingLoop
from nextwatch.models.training.training_set import TrainingSet
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import SEARCH_SPACE, VIDEO_SPACE, candidate_examples

EXAMPLES = 200_000
HISTORY = 50
SEARCH_TOKENS = 20
COLUMNS = {"path": "unused", "user": "user", "time": "time"}


def loop(videos: int, settings: dict[str, Any], scratch: Path) -> TrainingLoop:
    config = Config.model_validate({"watches": COLUMNS | {"video": "video"}, **settings})
    random = np.random.default_rng(0)

    def zipf(*shape: int) -> np.ndarray:
        return ((videos + 1.0) ** random.random(shape)).astype(np.int32)

    examples = {
        "label": zipf(EXAMPLES),
        "history": zipf(EXAMPLES, HISTORY),
        "example_age": random.random((EXAMPLES, 4), np.float32),
        "age": random.random(EXAMPLES, np.float32),
        "user_lot": random.random(EXAMPLES, np.float32),
        "weight": np.ones(EXAMPLES, np.float32),
    }
    ids = {VIDEO_SPACE: videos}
    if config.searches:
        examples["searches"], ids[SEARCH_SPACE] = zipf(EXAMPLES, SEARCH_TOKENS), videos
    training_set = TrainingSet(iter([examples]), scratch, ["label", "weight"])
    features, sizes = candidate_examples(config).features, candidate_sizes(config, ids, EXAMPLES)
    model = CandidateModel(features, ids, training_set.targets, sizes, config)
    return TrainingLoop(
        model, training_set, config.candidate, batch_size(config.candidate, EXAMPLES), seed=0
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--paper", action="store_true")
    choice.add_argument("--full", action="store_true")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.full:
            for negatives, steps in [(2048, 200), ("all", 3)]:
                candidate = NETWORK | {"negatives": negatives, "batch_size": 256}
                own = loop(10**6, {"preset": "paper", "candidate": candidate}, Path(scratch))
                print(f"{negatives} negatives: {own.speed(steps):,.0f} examples/s")
        else:
            settings = {
                "preset": "paper",
                "searches": COLUMNS | {"query": "query"},
                "candidate": {"epochs": 0.25},
            }
            paper = loop(1_000_000, settings, Path(scratch))
            paper.train()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            losses = " ".join(f"{check.validation_loss:.2f}" for check in paper.checks)
            print(f"{paper.steps} steps, {paper.examples_per_second:,.0f} examples/s")
            print(f"peak memory {peak:.1f} GiB; validation losses {losses}")


if __name__ == "__main__":
    main()
