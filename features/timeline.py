"""What had happened before a moment: the one question that every feature asks."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Floats, Hashes, Ints, lists, offsets, ranges


class Timeline:
    """Events in groups, such as each user's watches, or their watches of each channel.

    Args:
        groups: [events]
        times: [events], rising within each group.
        amounts: [events] each, for `Span.total`. Whole numbers, so that a total does not depend
            on which other groups are present.
    """

    def __init__(self, groups: Ints | Hashes, times: Ints, **amounts: Ints) -> None:
        self.rows = groups.argsort(kind="stable")
        self.times = times[self.rows]
        self.running_totals = {name: offsets(amount[self.rows]) for name, amount in amounts.items()}
        self._groups = groups[self.rows]
        # NumPy orders complex numbers by real part first, so one search finds group and time.
        self._keys = self._groups.searchsorted(self._groups) + 1j * self.times

    def before(
        self, groups: Ints | Hashes, times: Ints, within: int | Ints | None = None
    ) -> "Span":
        """For each group and time, the group's events strictly before it, at most `within` ago."""
        first = self._groups.searchsorted(groups, side="left")
        end = self._groups.searchsorted(groups, side="right")

        def first_from(moments: Ints) -> Ints:
            return np.minimum(self._keys.searchsorted(first + 1j * moments), end)

        return Span(
            self, first if within is None else first_from(times - within), first_from(times)
        )


@dataclass(frozen=True)
class Span:
    """A run of a timeline's events for each of several moments. All results are [moments]."""

    timeline: Timeline
    start: Ints
    stop: Ints

    @property
    def count(self) -> Ints:
        return self.stop - self.start

    @property
    def rows(self) -> Ints:
        """The events of every run, joined, as rows of the arrays that made the timeline."""
        return self.timeline.rows[ranges(self.start, self.count)]

    def last(self, count: int) -> "Span":
        return replace(self, start=np.maximum(self.start, self.stop - count))

    def total(self, amount: str) -> Ints:
        running = self.timeline.running_totals[amount]
        return running[self.stop] - running[self.start]

    def time_since_last(self, times: Ints) -> Floats:
        """NaN where there is no event."""
        since = np.full(len(times), np.nan)
        found = self.count > 0
        since[found] = times[found] - self.timeline.times[self.stop[found] - 1]
        return since

    def gather(self, values: pa.Array | pa.ChunkedArray) -> pa.Array:
        """A list of each run's values, oldest first."""
        return lists(values.take(self.rows), self.count)
