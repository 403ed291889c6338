"""Which videos a request may be given: allow and block lists, and filters on the catalogue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, Ints, exploded, flags, floats
from nextwatch.errors import InputError
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.index import Vectors
from nextwatch.models.partial_index import FewRows, FilteredRows
from nextwatch.schemas.columns import Column, ColumnType
from nextwatch.schemas.tables import Videos
from nextwatch.schemas.time import SECOND, parse_moment
from nextwatch.serving.arguments import Id, id_list, known_column, typed
from nextwatch.serving.retrieval import Retriever

MOST_SCORED = 20_000
"""Up to this many eligible videos are each scored. With more, the index's results are filtered."""
_FILTERS_KEPT = 32


@dataclass(frozen=True)
class OneOf:
    """The column has one of the values. For a list, any of its items does."""

    column: str
    values: tuple[str, ...]

    def holds(self, values: pa.ChunkedArray) -> Flags:
        rows, items = exploded(values)
        found = flags(pc.is_in(items, pa.array(self.values, pa.string())))
        return np.bincount(rows[found], minlength=len(values)) > 0


@dataclass(frozen=True)
class Between:
    column: str
    low: float
    high: float

    def holds(self, values: pa.ChunkedArray) -> Flags:
        numbers = floats(values)
        return (numbers >= self.low) & (numbers <= self.high)


Conditions = tuple[OneOf | Between, ...]


@dataclass(frozen=True)
class Eligibility:
    catalogue: Catalogue
    allow: pa.Array | None = None
    block: pa.Array | None = None
    conditions: Conditions = ()

    def admits(self, videos: pa.Array) -> Flags:
        admitted = self.catalogue.offers(videos)
        if self.allow is not None:
            admitted &= flags(pc.is_in(videos, self.allow))
        if self.block is not None:
            admitted &= ~flags(pc.is_in(videos, self.block))
        for own in self.conditions:
            admitted &= own.holds(self.catalogue.describe(videos, own.column)[own.column])
        return admitted


class Restrictions:
    """Narrows one bundle's search. `vectors` are those of the retriever's index."""

    def __init__(
        self, retriever: Retriever, vectors: Vectors, catalogue: Catalogue, table: Videos | None
    ) -> None:
        self._retriever, self._vectors, self._catalogue = retriever, vectors, catalogue
        self._columns = table.wanted if table else []

        @cache
        def by_row(column: str) -> pa.ChunkedArray:
            return catalogue.describe(retriever.videos, column)[column]

        @lru_cache(_FILTERS_KEPT)
        def matching(conditions: Conditions) -> Ints:
            holding = (own.holds(by_row(own.column)) for own in conditions)
            return np.flatnonzero(reduce(np.logical_and, holding))

        self._matching = matching

    def eligibility(
        self, allow: Sequence[Id] | None, block: Sequence[Id], where: Mapping[str, Any] | None
    ) -> Eligibility:
        conditions = (
            _condition(known_column(source, self._columns, "where"), wanted)
            for source, wanted in (where or {}).items()
        )
        allowed = None if allow is None else pa.array(id_list(allow, "allow"), pa.string())
        blocked = pa.array(ids) if (ids := id_list(block, "block")) else None
        return Eligibility(self._catalogue, allowed, blocked, tuple(conditions))

    def retriever(self, eligibility: Eligibility) -> Retriever:
        retriever = self._retriever
        if eligibility.allow is not None:
            rows = np.setdiff1d(retriever.rows(eligibility.allow), [-1])
        elif eligibility.conditions:
            rows = self._matching(eligibility.conditions)
        elif eligibility.block is None:
            return retriever
        else:
            rows = None

        def admits(rows: Ints) -> Flags:
            return eligibility.admits(retriever.videos.take(rows))

        if rows is None or len(rows) > MOST_SCORED:
            return replace(retriever, index=FilteredRows(retriever.index, admits))
        return replace(retriever, index=FewRows(self._vectors, rows[admits(rows)]))


def _condition(column: Column, wanted: Any) -> OneOf | Between:
    if column.type in (ColumnType.TEXT, ColumnType.LIST):
        values = typed(wanted, replace(column, type=ColumnType.LIST), "where").flatten()
        return OneOf(column.name, tuple(values.to_pylist()))
    if not isinstance(wanted, Mapping) or not wanted or set(wanted) - {"min", "max"}:
        raise InputError(f"where: expected min or max for {column.source!r}, got {wanted!r}")
    low, high = (_bound(wanted.get(end), column) for end in ("min", "max"))
    return Between(column.name, -np.inf if low is None else low, np.inf if high is None else high)


def _bound(value: Any, column: Column) -> float | None:
    """A time is ISO 8601, and a duration is in seconds."""
    if value is None:
        return None
    if column.type is ColumnType.TIME:
        return parse_moment(str(value), f"where: {column.source}")
    number = floats(typed(value, replace(column, type=ColumnType.NUMBER), "where"))[0]
    return float(number * SECOND if column.type is ColumnType.DURATION else number)
