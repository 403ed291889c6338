"""Candidate training from TFRecords, beside TensorFlow Recommenders. Imports are left out."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import NETWORK, peer, run, scratch, timed

EPOCHS = 4
USERS, WATCHES_PER_USER = 100_000, 100
FLOPS_PER_EXAMPLE = 6 * (64 * 256 + 256 * 128 + 128 * 64 + 64 * 1024)
"""In the matrix multiplies: a multiply and an add, forwards once and backwards twice."""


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
            ours = timed(sys.executable, __file__, folder, examples, graph).figures
            vocabulary = graph / "transform_fn" / "assets" / "video"
            theirs = peer("tfrs", examples / "Split-train", vocabulary, EPOCHS).figures
        own, other = ours["examples per second"], theirs["examples per second"]
        print(
            f"Training, {ours['videos']:,} videos: {own:,.0f} examples/s; TensorFlow Recommenders "
            f"{other:,.0f}; {own / other:.2f}x. The steps alone: {ours['in steps']:,.0f}, which is "
            f"{ours['in steps'] * FLOPS_PER_EXAMPLE / ours['flops']:.0%} of "
            f"{ours['flops'] / 1e9:.0f} GFLOP/s"
        )


def _zipf_watches(videos: int) -> pa.Table:
    """Every video is watched early on, so that the vocabulary has them all."""
    random, count = np.random.default_rng(0), USERS * WATCHES_PER_USER
    watched = ((videos + 1.0) ** random.random(count)).astype(np.int64)
    watched[:videos] = random.permutation(videos) + 1
    times = np.datetime64("2026-03-01T00:00:00") + np.arange(count) // 4
    return pa.table({"u": np.arange(count) % USERS, "v": watched, "t": times})


def _train(folder: Path, examples: Path, graph: Path) -> None:
    """What the Trainer stage does before it saves the model."""
    import tensorflow as tf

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

    square, started = tf.ones([4096, 4096]), time.perf_counter()
    for _ in range(10):
        tf.matmul(square, square)
    figures = {
        "examples per second": summary.steps * NETWORK["batch_size"] / seconds,
        "in steps": summary.examples_per_second,
        "videos": summary.vocabularies["video"],
        "flops": 10 * 2 * 4096**3 / (time.perf_counter() - started),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    _train(*map(Path, sys.argv[1:]))
