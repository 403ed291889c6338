"""What the experiments measured, as tables."""

import csv
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from nextwatch.tools.ablation.experiments import MAP, SPEED, Variant


class Curve(BaseModel):
    """One video's share of all watches, by days until the end of the training window."""

    days: list[float]
    true: list[float]
    predicted: list[float]


class Measurement(BaseModel):
    value: float
    curve: Curve | None = None


@dataclass(frozen=True)
class Result:
    variant: Variant
    by_seed: list[Measurement]

    @property
    def values(self) -> list[float]:
        return [measurement.value for measurement in self.by_seed]

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def spread(self) -> float:
        """The standard deviation over seeds."""
        return float(np.std(self.values, ddof=1)) if len(self.values) > 1 else 0.0

    def __str__(self) -> str:
        form = {SPEED: ",.0f", MAP: ".4f"}.get(self.variant.metric, ".3f")
        return f"{self.mean:{form}}" + f" ± {self.spread:{form}}" * (len(self.values) > 1)


def by_experiment(results: list[Result]) -> dict[str, list[Result]]:
    return {name: list(own) for name, own in groupby(results, lambda r: r.variant.experiment)}


def as_markdown(results: list[Result]) -> str:
    seeds = len(results[0].by_seed)
    lines = [f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed."]
    for experiment, own in by_experiment(results).items():
        metric = own[0].variant.metric
        rows: dict[str, dict[str, str]] = {}
        for result in own:
            cells = rows.setdefault(result.variant.name, {})
            cells[result.variant.series or "these logs"] = str(result)
            cells |= {"the paper's data": result.variant.paper} if result.variant.paper else {}
        columns = list(next(iter(rows.values())))
        better = "higher" if metric in (MAP, SPEED) else "lower"
        table = [["", *columns], ["---"] + ["---:"] * len(columns)]
        table += [[name, *cells.values()] for name, cells in rows.items()]
        lines += ["", f"### {experiment}: {metric}, {better} is better", ""]
        lines += [f"| {' | '.join(row)} |" for row in table]
    return "\n".join(lines) + "\n"


def write_csv(results: list[Result], file: Path) -> None:
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["experiment", "variant", "features", "metric", "seed", "value"])
        for result in results:
            own = result.variant
            features = own.series.replace("+", "plus")  # A spreadsheet takes "+" for a formula.
            for seed, value in enumerate(result.values):
                writer.writerow([own.experiment, own.name, features, own.metric, seed, value])
