"""A plot for each experiment that has a shape to show. Bars span one standard deviation."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nextwatch.tools.ablation import experiments
from nextwatch.tools.ablation.results import Result, by_experiment


def write_plots(results: list[Result], folder: Path) -> None:
    plots: dict[str, Callable[[Axes, list[Result]], None]] = {
        experiments.DEPTH: _by_layers,
        experiments.EXAMPLE_AGE: _popularity,
        experiments.RANKER_LAYERS: _by_layers,
    }
    for experiment, own in by_experiment(results).items():
        if experiment in plots:
            figure = Figure(figsize=(8, 4), layout="constrained")
            axes = figure.add_subplot(title=experiment)
            plots[experiment](axes, own)
            axes.spines[["top", "right"]].set_visible(False)
            axes.legend(frameon=False)
            figure.savefig(folder / f"{experiment.lower().replace(' ', '-')}.png", dpi=100)


def _by_layers(axes: Axes, results: list[Result]) -> None:
    for series in dict.fromkeys(result.variant.series for result in results):
        own = [result for result in results if result.variant.series == series]
        axes.errorbar(
            [result.variant.name for result in own],
            [result.mean for result in own],
            [result.spread for result in own],
            marker="o",
            capsize=3,
            label=series or "these logs",
        )
    axes.set(xlabel="hidden layers", ylabel=results[0].variant.metric)


def _popularity(axes: Axes, results: list[Result]) -> None:
    for result in results:
        curves = [measurement.curve for measurement in result.by_seed if measurement.curve]
        predicted = np.array([curve.predicted for curve in curves])
        spread = predicted.std(axis=0, ddof=min(1, len(curves) - 1))
        label = f"predicted {result.variant.name}"
        axes.errorbar(curves[0].days, predicted.mean(axis=0), spread, capsize=2, label=label)
    axes.plot(curves[0].days, curves[0].true, color="black", marker=".", label="true")
    axes.set(xlabel="days from the end of training", ylabel="one new video's share of watches")
