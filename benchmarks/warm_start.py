"""Three nights that each continue from the one before, beside the same nights from scratch.

python benchmarks/warm_start.py kuairand FOLDER    as for quality.py
python benchmarks/warm_start.py simulated
"""

import sys
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean
from typing import Any

import yaml
from harness import BENCHMARKS, run, scratch, simulated

from nextwatch.pipeline.simulator import Service
from nextwatch.schemas.summary import RunSummary

NIGHTS = 3
SETTINGS = {"output": "out", "split": {"holdout": "1d"}, "gate": {"enabled": False}}


def main(name: str = "", data: str = "") -> None:
    if name == "simulated":
        settings, end = simulated(Service(users=6_000, videos=3_000, seed=1)), "2026-03-22"
    elif name == "kuairand" and data:
        text = (BENCHMARKS.parent / "examples" / "kuairand.yaml").read_text()
        settings = yaml.safe_load(text.replace("KuaiRand-Pure/data", str(Path(data).resolve())))
        end = "2022-05-08T16:00"
    else:
        sys.exit(__doc__)
    ends = [datetime.fromisoformat(end) - timedelta(days) for days in range(NIGHTS, -1, -1)]
    runs = {
        "from scratch": _nights(settings | {"warm_starts": 0}, ends[1:]),
        "warm": _nights(settings, ends)[1:],
    }
    for start, own in runs.items():
        for network in ("candidate", "ranker"):
            nights = [_figures(night, network) for night in own]
            cells = (f"{key} {mean(night[key] for night in nights):.4g}" for key in nights[0])
            print(f"{network}, {start}: {', '.join(cells)}")


def _nights(settings: dict[str, Any], ends: list[datetime]) -> list[RunSummary]:
    with scratch() as folder:
        return [
            run(folder, settings | SETTINGS, "--as-of", end.isoformat()).summary for end in ends
        ]


def _figures(night: RunSummary, network: str) -> dict[str, float]:
    stages = {stage.name: stage.seconds for stage in night.stages}
    training, evaluation = night.training[network], night.evaluation
    hits = evaluation.retrieval.recommenders["network"].metrics["HR@50"]
    quality = hits if network == "candidate" else evaluation.ranking.losses["ranker"]
    return {
        "HR@50" if network == "candidate" else "loss": quality.value,
        "a night's interval ±": (quality.high - quality.low) / 2,
        "steps": training.steps,
        "seconds of training": training.seconds,
        "of the whole stage": stages[f"{network.title()}Trainer"],
    }


if __name__ == "__main__":
    main(*sys.argv[1:])
