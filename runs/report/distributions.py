"""What a network's training examples look like, by their `sample` split."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Floats, Ints, floats, ints
from nextwatch.components.examples.layout import split_files
from nextwatch.components.examples.tfrecords import decoded

QUANTILES = {"min": 0, "5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95, "max": 1}

Histogram = dict[str, float]
"""The share of the values in each range."""


@dataclass(frozen=True)
class Spread:
    missing: float
    quantiles: dict[str, float]
    """Of the values that are not missing. NaN if all are."""

    @classmethod
    def of(cls, values: Floats) -> Self:
        known = values[~np.isnan(values)]
        quantiles = {
            name: float(np.quantile(known, share, method="nearest")) if len(known) else np.nan
            for name, share in QUANTILES.items()
        }
        return cls(1 - len(known) / len(values), quantiles)


@dataclass(frozen=True)
class Sample:
    records: pa.Table
    """Every column is a list column."""

    @classmethod
    def read(cls, examples: Path) -> Self:
        tables = (table for file in split_files(examples, "sample") for table in decoded(file))
        return cls(pa.concat_tables(tables, promote_options="default"))

    def spreads(self) -> dict[str, Spread]:
        """Of every continuous field."""
        names = [f.name for f in self.records.schema if pa.types.is_floating(f.type.value_type)]
        return {name: Spread.of(self._numbers(name)) for name in sorted(names)}

    def history_lengths(self) -> Histogram:
        return _doubling_histogram(ints(pc.list_value_length(self.records["history"])))

    def label_ranks(self) -> Histogram:
        """The labels, by their video's rank. The commonest label has rank 1."""
        counts = ints(pc.list_flatten(self.records["label"]).value_counts().field("counts"))
        return _doubling_histogram(np.repeat(np.arange(len(counts)) + 1, np.sort(counts)[::-1]))

    def click_rate(self) -> float:
        return float(self._numbers("clicked").mean())

    def watch_times(self) -> Histogram:
        """Of the clicks, in seconds."""
        seconds = self._numbers("watch_time")[self._numbers("clicked") > 0]
        return _doubling_histogram(seconds[~np.isnan(seconds)])

    def _numbers(self, name: str) -> Floats:
        return floats(pc.list_flatten(self.records[name]))


def _doubling_histogram(values: Floats | Ints) -> Histogram:
    """The ranges are 0, 1, 2–3, 4–7 and so on, since all these values have long tails."""
    if not len(values):
        return {}
    bit_lengths = np.frexp(np.floor(values))[1]
    shares = np.bincount(bit_lengths) / len(values)
    return {
        f"{2 ** (bits - 1):,}–{2**bits - 1:,}" if bits > 1 else str(bits): float(shares[bits])
        for bits in range(bit_lengths.min(), len(shares))
    }
