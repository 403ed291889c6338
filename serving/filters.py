"""What a request narrows its list to: `allow`, `block`, and `where` on the catalogue."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, Ints, exploded, flags, floats
from nextwatch.errors import InputError
from nextwatch.features.corpus import Corpus
from nextwatch.logs.catalogue import Catalogue
from nextwatch.schemas.columns import Column, ColumnType
from nextwatch.schemas.tables import Videos
from nextwatch.schemas.time import SECOND, parse_moment
from nextwatch.serving.arguments import Id, id_list, known_column, typed

MOST_SCORED = 20_000
"""Up to this many eligible videos are each scored. With more, the index's results are filtered."""
_CONDITIONS_KEPT = 32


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
class Filters:
    allow: pa.Array | None = None
    conditions: Conditions = ()
    admitted: Flags | None = None
    """[videos], what those two come to for the corpus. None where there is neither."""
    blocks: Sequence[Sequence[str]] = ()
    """The blocked videos of each moment."""

    @property
    def key(self) -> Hashable:
        """Equal for filters that can be joined."""
        return None if self.allow is None else tuple(self.allow.to_pylist()), self.conditions

    @staticmethod
    def joined(parts: Sequence["Filters"]) -> "Filters":
        return replace(parts[0], blocks=[block for part in parts for block in part.blocks])

    @property
    def few(self) -> Ints | None:
        """The admitted rows, if they are so few that it is quickest to score each."""
        if self.admitted is None:
            return None
        return rows if len(rows := np.flatnonzero(self.admitted)) <= MOST_SCORED else None

    def admits(self, videos: pa.Array, catalogue: Catalogue) -> Flags:
        """For a single moment."""
        admitted = np.ones(len(videos), np.bool_)
        if self.allow is not None:
            admitted &= flags(pc.is_in(videos, self.allow))
        for block in self.blocks:
            admitted &= ~flags(pc.is_in(videos, pa.array(block, pa.string())))
        for own in self.conditions:
            admitted &= own.holds(catalogue.describe(videos, own.column)[own.column])
        return admitted


NO_FILTERS = Filters()


class FilterParser:
    """Turns a request's arguments into filters on one corpus."""

    def __init__(self, corpus: Corpus, table: Videos | None) -> None:
        self._corpus, columns = corpus, table.wanted if table else []
        self._columns = [own for own in columns if own.type is not ColumnType.VECTOR]

        @cache
        def by_row(column: str) -> pa.ChunkedArray:
            return corpus.catalogue.describe(corpus.videos, column)[column]

        @lru_cache(_CONDITIONS_KEPT)
        def holding(condition: OneOf | Between) -> Flags:
            return condition.holds(by_row(condition.column))

        self._holding = holding

    def parse(
        self, allow: Sequence[Id] | None, block: Sequence[Id], where: Mapping[str, Any] | None
    ) -> Filters:
        conditions = tuple(
            _condition(known_column(source, self._columns, "where"), wanted)
            for source, wanted in (where or {}).items()
        )
        allowed = None if allow is None else pa.array(id_list(allow, "allow"), pa.string())
        masks = [self._holding(own) for own in conditions]
        masks += [] if allowed is None else [self._among(allowed)]
        admitted = reduce(np.logical_and, masks) if masks else None
        return Filters(allowed, conditions, admitted, [id_list(block, "block")])

    def _among(self, videos: pa.Array) -> Flags:
        among = np.zeros(len(self._corpus) + 1, np.bool_)
        among[self._corpus.rows(videos)] = True
        return among[:-1]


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
