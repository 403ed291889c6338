"""The geometry of the charts. It is in percent, so that they stretch and their text does not."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

Point = tuple[float, float]
_MOST_STEPS = 5


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def covering(cls, values: Sequence[float], least_step: float = 0) -> Self:
        """From a round number at or below the values to one at or above them."""
        low, high = min(values), max(values)
        rough = max(((high - low) or abs(high) or 1) / _MOST_STEPS, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls([place * step for place in range(first, last + 1)])

    @property
    def labels(self) -> dict[float, str]:
        """By place."""
        return {self.place(tick): f"{tick:,.8g}" for tick in self.ticks}

    def place(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    lines: dict[str, list[Point]]
    """Places from the top left, as SVG counts."""

    @classmethod
    def of(
        cls, lines: Mapping[str, Iterable[tuple[float, float | None]]], least_x_step: float = 0
    ) -> Self | None:
        """Leaves out what is missing or not finite. None if no line then has two points."""
        known = {
            name: [(x, y) for x, y in points if y is not None and math.isfinite(x + y)]
            for name, points in lines.items()
        }
        if all(len(points) < 2 for points in known.values()):
            return None
        xs, ys = zip(*(point for points in known.values() for point in points), strict=True)
        across, down = Axis.covering(xs, least_x_step), Axis(Axis.covering(ys).ticks[::-1])
        placed = {
            name: [(across.place(x), down.place(y)) for x, y in points]
            for name, points in known.items()
            if points
        }
        return cls(across, down, placed)
