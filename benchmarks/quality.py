"""What a run reports of its own hold-out, as the mean of three seeds.

python benchmarks/quality.py kuairand FOLDER    the data folder of KuaiRand-Pure
python benchmarks/quality.py simulated          services of very different shapes
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import NEXTWATCH, print_means, timed

from nextwatch.pipeline.simulator import Service, simulate
from nextwatch.schemas.summary import Evaluation

REPOSITORY = Path(__file__).parents[1]
SEEDS = range(3)
METRICS = ("HR@10", "HR@50", "NDCG@10", "seconds@10")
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
    runs = [timed(NEXTWATCH, "run", config_of(own), "--json", f"--set=seed={own}") for own in SEEDS]
    seconds = ", ".join(f"{run.seconds:.0f}" for run in runs)
    print_means(f"{title}: runs of {seconds} s", [_figures(run.summary.evaluation) for run in runs])


def _figures(evaluation: Evaluation) -> dict[str, dict[str, float]]:
    figures = {
        name: {metric: own.value for metric, own in quality.metrics.items() if metric in METRICS}
        for name, quality in evaluation.retrieval.recommenders.items()
    }
    losses = evaluation.ranking.losses if evaluation.ranking else {}
    return figures | {name: {"weighted per-user loss": own.value} for name, own in losses.items()}


def kuairand(data: Path, folder: Path) -> None:
    (folder / "KuaiRand-Pure").mkdir()
    (folder / "KuaiRand-Pure" / "data").symlink_to(data.resolve())
    config = folder / "kuairand.yaml"
    config.write_bytes((REPOSITORY / "examples" / config.name).read_bytes())
    report("KuaiRand, next day", lambda seed: config)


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
    data_sets.add_parser("simulated")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.name == "simulated":
            simulated(Path(scratch))
        else:
            kuairand(arguments.path, Path(scratch))


if __name__ == "__main__":
    main()
