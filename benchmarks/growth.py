"""How the time of each kind of work grows with ten times the users and events."""

from harness import NEXTWATCH, run, scratch, simulated, timed

from nextwatch.pipeline.simulator import Service

USERS = 10_000
STAGES = ("CandidateExamples", "RankerExamples", "RankerTrainer", "Evaluate")
SAME_WORK = {
    "candidate": {"epochs": 0.5, "width": 64, "batch_size": 1024, "negatives": 512},
    "ranker": {"epochs": 1, "layers": [256, 128, 64], "batch_size": 1024},
    "serving": {"candidates": 100},
    "gate": {"enabled": False},
}
"""Sizes that would otherwise follow the data."""


def main() -> None:
    small, large = _seconds(USERS), _seconds(10 * USERS)
    for work in small:
        ratio = large[work] / small[work]
        print(f"{work}: {small[work]:.1f} s, and {large[work]:.1f} s at ten times; {ratio:.1f}x")


def _seconds(users: int) -> dict[str, float]:
    settings = simulated(Service(users, videos=30_000, days=14, watches_per_user=25))
    with scratch() as folder:
        summary = run(folder, settings | SAME_WORK).summary
        lists = timed(
            NEXTWATCH, "recommend", summary.bundle, "--all", "--out", folder / "all.parquet"
        )
    stages = {stage.name: stage.seconds for stage in summary.stages if stage.name in STAGES}
    return stages | {"recommend --all": lists.seconds}
