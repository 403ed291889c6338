"""What is trending in the request's context, such as on its device or its tab."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Floats, Ints, contiguous, flags, floats, ints
from nextwatch.arrays.ids import IdIndex
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.schemas.columns import ColumnType
from nextwatch.schemas.settings import SourceSettings
from nextwatch.schemas.time import parse_duration
from nextwatch.serving.sources.source import CountedSource, Ranking, Scores
from nextwatch.serving.sources.tables import ByGroup
from nextwatch.serving.sources.watch_log import WatchLog

HALF_LIVES = ("2d", "2h", "8w")
"""It nominates by the first."""
_MOST_PAIRS = 2_000_000
"""Of a value and a video. Past this the least watched go."""
_SMOOTHING = 1.0
_SCHEMA = pa.schema(
    {"column": pa.string(), "value": pa.string(), "row": pa.int64(), "watches": pa.int64()}
    | dict.fromkeys(HALF_LIVES, pa.float64())
)


class TrendingInContext(CountedSource):
    """Its signals are watches here against those expected here, so no context gives zero."""

    name = "context"
    keys = ("column", "value", "row")
    follows_updates = True
    half_lives = HALF_LIVES

    def __init__(self, stored: pa.Table, corpus: Corpus, config: SourceSettings) -> None:
        stored = stored.filter(ints(stored["watches"]) > 0)
        self._columns = {
            name: _Column(stored.filter(pc.equal(stored["column"], name)), len(corpus))
            for name in _categories(config)
        }
        self.weights = {f"{name} {own}": 0.1 for name in self._columns for own in HALF_LIVES}

    @classmethod
    def count(cls, log: WatchLog, corpus: Corpus, config: SourceSettings) -> pa.Table:
        decayed = {name: np.exp2(-log.ages / parse_duration(name)) for name in HALF_LIVES}
        counts = [_SCHEMA.empty_table()]
        for name in _categories(config):
            keys = {"column": pa.repeat(name, len(log.rows)), "value": log.table[name]}
            each = {"row": log.rows, "watches": np.ones_like(log.rows)}
            watches = pa.table(keys | each | decayed, _SCHEMA)
            counts.append(watches.filter(flags(log.table[name].is_valid())))
        return cls.merge(counts)

    @classmethod
    def merge(cls, counts: list[pa.Table]) -> pa.Table:
        merged = super().merge(counts)
        if len(merged) <= _MOST_PAIRS:
            return merged
        return merged.take(np.argsort(-floats(merged[HALF_LIVES[0]]))[:_MOST_PAIRS])

    def scores(self, at: Moments) -> Scores:
        unknown = pa.nulls(len(at), pa.string())
        given = dict(zip(at.rows.column_names, at.rows.columns, strict=True))
        return _ContextScores(
            [(own, own.groups(given.get(name, unknown))) for name, own in self._columns.items()]
        )


class _Column:
    def __init__(self, counts: pa.Table, videos: int) -> None:
        values = contiguous(counts["value"]).dictionary_encode()
        groups, rows = ints(values.indices), ints(counts["row"])
        watches = np.column_stack([floats(counts[name]) for name in HALF_LIVES])
        self.groups, self.watches = IdIndex(values.dictionary).rows, ByGroup(groups, rows, watches)
        # The last group, which is that of an unknown value, has no share.
        self._by_video = np.zeros((videos, len(HALF_LIVES)), np.float32)
        self._shares = np.zeros((len(values.dictionary) + 1, len(HALF_LIVES)), np.float32)
        np.add.at(self._by_video, rows, watches)
        np.add.at(self._shares, groups, watches / (watches.sum(axis=0) + _SMOOTHING))

    def lifts(self, groups: Ints, rows: Ints) -> Floats:
        expected = self._by_video.take(rows, axis=0) * self._shares[groups, None]
        found = self.watches.values(groups, rows)
        return np.asarray(np.log((found + _SMOOTHING) / (expected + _SMOOTHING)))

    def best(self, groups: Ints, moments: Ints, depth: int, among: Ints | None) -> Ints:
        return self.watches.best(groups[moments], depth)


class _ContextScores(Scores):
    def __init__(self, columns: list[tuple[_Column, Ints]]) -> None:
        self._columns = columns

    def rankings(self) -> list[Ranking]:
        return [partial(column.best, groups) for column, groups in self._columns]

    def signals(self, rows: Ints) -> Floats:
        lifts = [column.lifts(groups, rows) for column, groups in self._columns]
        return np.dstack([np.empty((*rows.shape, 0), np.float32), *lifts])


def _categories(config: SourceSettings) -> Iterator[str]:
    return (own.name for own in config.watches.attributes if own.type is ColumnType.TEXT)
