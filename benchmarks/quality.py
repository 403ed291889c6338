"""Recommendation quality through `nextwatch run`, as the mean of three seeds.

python benchmarks/quality.py kuairand FOLDER    the data folder of KuaiRand-Pure
python benchmarks/quality.py movielens FILE     Parquet: user_id, movie_id, position
python benchmarks/quality.py simulated          services of very different shapes
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

import yaml
from harness import NEXTWATCH, movielens_settings, timed

from nextwatch.pipeline.simulator import Service, simulate

REPOSITORY = Path(__file__).parents[1]
SEEDS = range(3)
METRICS = ("HR@10", "HR@50", "NDCG@10")
SHAPES = {
    "500 users, long histories, still catalogue": Service(
        users=500, videos=3_000, days=60, watches_per_user=150, turnover=0
    ),
    "200,000 users, short histories, fast catalogue": Service(
        users=200_000, videos=10_000, days=14, watches_per_user=3, turnover=0.8
    ),
    "five watches a day for three years": Service(
        users=500, videos=300, days=1_095, watches_per_user=11, turnover=0.5
    ),
}


def report(title: str, config_of: Callable[[int], Path]) -> None:
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    seconds = []
    for seed in SEEDS:
        run = timed(NEXTWATCH, "run", config_of(seed), "--json", "--set", f"seed={seed}")
        summary = run.summary
        seconds.append(run.seconds)
        for name, quality in summary.evaluation.retrieval.recommenders.items():
            for metric in METRICS:
                figures[name][metric].append(quality.metrics[metric].value)
        if summary.evaluation.ranking:
            for name, loss in summary.evaluation.ranking.losses.items():
                figures[name]["weighted per-user loss"].append(loss.value)
    print(f"{title}: runs of {', '.join(f'{each:.0f}' for each in seconds)} s")
    for name, own in figures.items():
        cells = (
            f"{metric} {mean(values):.3f} ± {stdev(values):.3f}" for metric, values in own.items()
        )
        print(f"  {name:<24}", "   ".join(cells), flush=True)


def kuairand(data: Path, folder: Path) -> None:
    (folder / "KuaiRand-Pure").mkdir()
    (folder / "KuaiRand-Pure" / "data").symlink_to(data.resolve())
    config = folder / "kuairand.yaml"
    config.write_bytes((REPOSITORY / "examples" / config.name).read_bytes())
    report("KuaiRand, next day", lambda seed: config)


def movielens(sequences: Path, folder: Path) -> None:
    config = folder / "movielens.yaml"
    config.write_text(yaml.safe_dump(movielens_settings(sequences)))
    report("MovieLens-1M, leave-one-out", lambda seed: config)


def simulated(folder: Path) -> None:
    """Each seed simulates its own service. There are no impressions, and so no ranker."""
    for number, (title, shape) in enumerate(SHAPES.items()):

        def config_of(seed: int, shape: Service = shape, number: int = number) -> Path:
            service = replace(shape, seed=seed, impressions=False)
            return simulate(service, folder / f"{number}-{seed}")

        report(f"Simulated: {title}", config_of)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    data_sets = parser.add_subparsers(dest="name", required=True)
    data_sets.add_parser("kuairand").add_argument("path", type=Path)
    data_sets.add_parser("movielens").add_argument("path", type=Path)
    data_sets.add_parser("simulated")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.name == "simulated":
            simulated(Path(scratch))
        else:
            {"kuairand": kuairand, "movielens": movielens}[arguments.name](
                arguments.path, Path(scratch)
            )


if __name__ == "__main__":
    main()
