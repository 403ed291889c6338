"""Candidate training from TFRecords, beside TensorFlow Recommenders. Imports are left out."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import NETWORK, ROUNDS, peer, run, scratch, timed

EPOCHS = 4
USERS, WATCHES_PER_USER = 100_000, 100
_FIGURES = (
    "Training, {:,} videos: {:,.0f} examples/s; TensorFlow Recommenders {:,.0f}; {:.2f}x. "
    "The steps alone: {:,.0f}"
)


def main() -> None:
    for videos in (10_000, 1_000_000):
        with scratch() as folder:
            pq.write_table(_zipf_watches(videos), folder / "watches.parquet")
            settings = {
                "watches": {"path": "watches.parquet", "user": "u", "video": "v", "time": "t"},
                "preset": "paper",
                "examples": {"per_user": 10, "example_age": False},
                "candidate": NETWORK | {"epochs": EPOCHS},
            }
            made = run(folder, settings, "--until", "examples").summary
            examples, graph = map(made.output_of, ("CandidateExamples", "CandidateTransform"))
            vocabulary, rounds = graph / "transform_fn" / "assets" / "video", []
            for _ in range(ROUNDS):
                ours = timed(sys.executable, __file__, folder, examples, graph).figures
                theirs = peer("tfrs", examples / "Split-train", vocabulary, EPOCHS).figures
                own, other = ours["examples per second"], theirs["examples per second"]
                rounds.append([own, other, own / other, ours["in steps"]])
                print(_FIGURES.format(videos, *rounds[-1]), flush=True)
        print(_FIGURES.format(videos, *np.median(rounds, axis=0)), "(medians)", flush=True)


def _zipf_watches(videos: int) -> pa.Table:
    """Every video is watched early on, so that the vocabulary has them all."""
    random, count = np.random.default_rng(0), USERS * WATCHES_PER_USER
    watched = ((videos + 1.0) ** random.random(count)).astype(np.int64)
    watched[:videos] = random.permutation(videos) + 1
    times = np.datetime64("2026-03-01T00:00:00") + np.arange(count) // 4
    return pa.table({"u": np.arange(count) % USERS, "v": watched, "t": times})


def _train(folder: Path, examples: Path, graph: Path) -> None:
    """What the Trainer stage does before it saves the model."""
    from nextwatch.components.trainer.network_trainer import NetworkTrainer
    from nextwatch.models.networks import CANDIDATE
    from nextwatch.schemas.config_file import load_config

    config, started = load_config(folder / "nextwatch.yaml"), time.perf_counter()
    summary = (
        NetworkTrainer(CANDIDATE, CANDIDATE.spec(config), examples, graph, folder)
        .train(config)
        .summary
    )
    seconds = time.perf_counter() - started
    figures = {
        "examples per second": summary.steps * NETWORK["batch_size"] / seconds,
        "in steps": summary.examples_per_second,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    _train(*map(Path, sys.argv[1:]))
