"""What is in a set of records, feature by feature."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.console import RenderableType
from rich.text import Text

from nextwatch.arrays.columns import floats, ints
from nextwatch.arrays.ids import IdIndex
from nextwatch.arrays.totals import Merger, summed
from nextwatch.schemas.vocabulary import read_vocabulary
from nextwatch.tools.inspection.examples import Examples
from nextwatch.tools.inspection.records import as_text, in_order
from nextwatch.tools.inspection.views import number, plain_table
from nextwatch.tools.list_output import printable

_QUANTILES = {"least": 0, "p10": 0.1, "median": 0.5, "p90": 0.9, "most": 1}
_SPREADS = {
    "examples_per_user": "Examples per user",
    "weight_per_user": "Weight per user",
    "example_age": "Example age, days",
}


@dataclass
class FeatureTally:
    vocabulary: IdIndex | None = None
    token_prefix: str = ""
    types: set[pa.DataType] = field(default_factory=set)
    longest: int = 0
    values: int = 0
    """Those that are not missing."""
    unknown: int = 0
    total: float = 0
    least: float = np.inf
    most: float = -np.inf

    def add(self, lists: pa.ChunkedArray) -> None:
        if pa.types.is_null(lists.type):
            return
        text = as_text(lists)
        values = pc.list_flatten(lists if text is None else text)
        self.types.add(values.type)
        self.longest = max(self.longest, int(ints(pc.list_value_length(lists)).max()))
        if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
            numbers = floats(values)[np.isfinite(floats(values))]
            self.values += len(numbers)
            self.total += numbers.sum()
            self.least, self.most = numbers.min(initial=self.least), numbers.max(initial=self.most)
            return
        values = values.filter(pc.greater(pc.binary_length(values), 0))
        self.values += len(values)
        if self.vocabulary:
            tokens = pc.binary_join_element_wise(self.token_prefix, values, "")
            self.unknown += int((self.vocabulary.rows(tokens) < 0).sum())

    def figures(self, records: int) -> dict[str, float]:
        figures = {"values_per_record": self.values / records}
        if self.least <= self.most:
            figures |= {"least": self.least, "mean": self.total / self.values, "most": self.most}
        if self.vocabulary and self.values:
            figures["out_of_vocabulary"] = self.unknown / self.values
        return {name: float(value) for name, value in figures.items()}


def statistics(tables: Iterable[pa.Table], examples: Examples | None) -> dict[str, Any]:
    tallies = _tallies_with_vocabularies(examples) if examples else {}
    records, by_user, ages = 0, Merger(lambda parts: summed(parts, ["user"])), []
    for table in tables:
        records += len(table)
        for name in table.column_names:
            tallies.setdefault(name, FeatureTally()).add(table[name])
        if (users := _single(table, "user")) is not None:
            weights, ones = _single(table, "weight") if examples else None, np.ones(len(table))
            amounts = {"examples": ones, "weight": ones if weights is None else weights}
            by_user.add(summed([pa.table({"user": users, **amounts})], ["user"]))
        if examples:
            ages.append(np.asarray(_single(table, "example_age")))
    if not records:
        return {"records": 0, "features": {}}
    found: dict[str, Any] = {"records": records}
    if by_user.parts:
        totals = by_user.result()
        found |= {"users": len(totals), "examples_per_user": _spread(totals["examples"])}
        if examples and "weight" in tallies:
            found["weight_per_user"] = _spread(totals["weight"])
    if ages:
        found["example_age"] = _spread(np.concatenate(ages))
    return found | {"features": {n: tallies[n].figures(records) for n in in_order(list(tallies))}}


def statistics_view(found: dict[str, Any]) -> Iterator[RenderableType]:
    users = f" of {found['users']:,} users" if "users" in found else ""
    yield Text(f"{found['records']:,} records{users}")
    spreads = plain_table("", *_QUANTILES)
    for name in (name for name in _SPREADS if name in found):
        spreads.add_row(_SPREADS[name], *map(number, found[name].values()))
    features = plain_table("feature", "values each", "least", "mean", "most", "out of vocabulary")
    for name, own in found["features"].items():
        keys = ("values_per_record", "least", "mean", "most")
        share = f"{own['out_of_vocabulary']:.2%}" if "out_of_vocabulary" in own else ""
        features.add_row(
            printable(name), *(number(own[k]) if k in own else "" for k in keys), share
        )
    for table in (table for table in (spreads, features) if table.rows):
        yield from ("", table)


def _tallies_with_vocabularies(examples: Examples) -> dict[str, FeatureTally]:
    tallies = dict[str, FeatureTally]()
    for space, fields in examples.spec.spaces.items():
        vocabulary = IdIndex(read_vocabulary(examples.graph, space))
        tallies |= {own.name: FeatureTally(vocabulary, own.token_prefix) for own in fields}
    return tallies


def _single(table: pa.Table, name: str) -> pa.ChunkedArray | None:
    """The values of a feature that every record has one of."""
    if name not in table.column_names or pa.types.is_null(table[name].type):
        return None
    is_single = (ints(pc.list_value_length(table[name])) == 1).all()
    return pc.list_flatten(table[name]) if is_single else None


def _spread(values: Any) -> dict[str, float]:
    quantiles = np.quantile(values, list(_QUANTILES.values()), method="nearest")
    return dict(zip(_QUANTILES, map(float, quantiles), strict=True))
