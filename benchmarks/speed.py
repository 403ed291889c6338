"""Runs nextwatch and each peer in turn on the same cores, and prints the ratios.

python benchmarks/speed.py --movielens FILE    all of them; FILE as for next_watch.py
python benchmarks/speed.py training search     some of them
"""

import argparse
from pathlib import Path

import growth
import search
import training
from harness import movielens_settings, peer, run, scratch

import logs

QUICK = {
    "serving": {"sources": ["network"]},
    "examples": {"per_user": 80, "example_age": False},
    "candidate": {
        "width": 64,
        "negatives": 512,
        "batch_size": 256,
        "epochs": 1.3,
        "dropout": 0.1,
        "embedding_rate": 0.15,
    },
}
"""Enough to pass the peer's HR@50 on each user's second-last film."""
PEER_EPOCHS = 14


def movielens(sequences: Path) -> None:
    with scratch() as folder:
        ours = run(folder, movielens_settings(sequences) | QUICK)
    theirs = peer("librecommender", sequences, PEER_EPOCHS)
    hits = ours.summary.evaluation.retrieval.recommenders["nextwatch"].metrics["HR@50"].value
    print(
        f"MovieLens-1M: HR@50 {hits:.3f} in {ours.seconds:.1f} s; LibRecommender "
        f"{theirs.figures['HR@50']:.3f} in {theirs.seconds:.1f} s; "
        f"{theirs.seconds / ours.seconds:.1f}x"
    )


def main() -> None:
    benchmarks = {
        "training": training.main,
        "movielens": lambda: movielens(arguments.movielens),
        "records": logs.to_records,
        "bundle": logs.to_bundle,
        "shapes": logs.shapes,
        "search": search.main,
        "growth": growth.main,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=", ".join(benchmarks))
    parser.add_argument("--movielens", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    names = arguments.names or benchmarks
    if unknown := set(names) - set(benchmarks):
        parser.error(f"no benchmark {min(unknown)}")
    if "movielens" in names and not arguments.movielens:
        parser.error("movielens needs --movielens FILE")
    for name in names:
        benchmarks[name]()


if __name__ == "__main__":
    main()
