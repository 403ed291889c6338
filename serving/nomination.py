"""The first step: from all videos to the few hundred that the sources put forward."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextwatch.arrays.columns import Flags, Floats, Ints, ints
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.schemas.time import HOUR
from nextwatch.serving import rules
from nextwatch.serving.filters import Filters
from nextwatch.serving.sources.source import SPARE, Ranking, Scores, Source

AGE_SIGNAL = "age of the counts"
MOMENT_SIGNALS = {"history length": 0.0, "watches since counting": 0.0, AGE_SIGNAL: 0.0}
"""The same for all of a moment's candidates. They tell the blend which sources to trust."""


def starting_weights(sources: Sequence[Source]) -> dict[str, float]:
    """Of all the signals that `Nominations.signals` gives, in its order."""
    named = {f"{own.name}: {name}": w for own in sources for name, w in own.weights.items()}
    return named | MOMENT_SIGNALS


class Nominations:
    """Asks the sources about a batch of moments, each only once."""

    def __init__(
        self, at: Moments, corpus: Corpus, sources: Sequence[Source], filters: Filters
    ) -> None:
        self.at, self.corpus, self.sources = at, corpus, sources
        self.rules = [rule(at, corpus, sources, filters) for rule in rules.RULES]
        self._among = filters.few
        self._scores: dict[Source, Scores] = {}
        self._ranked: dict[tuple[Source, int], list[Ints]] = {}

    def scores(self, source: Source) -> Scores:
        if source not in self._scores:
            self._scores[source] = source.scores(self.at)
        return self._scores[source]

    def ranked(self, source: Source, count: int) -> list[Ints]:
        """By each of the source's rankings, the best rows that the rules admit. [moments, n]"""
        if (source, count) not in self._ranked:
            rankings = self.scores(source).rankings()
            self._ranked[source, count] = [self.eligible(own, count) for own in rankings]
        return self._ranked[source, count]

    def pool(self, count: int) -> tuple[Ints, Ints]:
        """The rows that the sources name in turn, and which source named each. [moments, n]"""
        parts = [(np.empty((len(self.at), 0), np.int64), np.empty(0), np.empty(0, np.int64))]
        for number, source in enumerate(self.sources):
            for rows in (ranked := self.ranked(source, count)):
                turns = np.arange(1, rows.shape[1] + 1) * len(ranked) / source.share
                parts.append((rows, turns, np.full(rows.shape[1], number)))
        rows, turns, nominators = map(np.hstack, zip(*parts, strict=True))
        order = np.argsort(turns, kind="stable")
        rows, columns = first_distinct(rows.take(order, axis=1), count)
        return rows, nominators[order][columns]

    def signals(self, rows: Ints) -> Floats:
        """What the blend judges `rows` [moments, n] by. [moments, n, signals]"""
        at = self.at
        counted = at.timelines.watches_by_user.before(at.users, at.times.clip(max=self.corpus.end))
        watches = at.watched.count + at.has_lead
        hours = (at.times - self.corpus.end).clip(min=0) / HOUR
        own = np.log1p([watches, watches - counted.count, hours], dtype=np.float32)
        of_moments = np.broadcast_to(own.T[:, None], (*rows.shape, len(MOMENT_SIGNALS)))
        of_sources = [self.scores(source).signals(rows) for source in self.sources]
        return np.concatenate([*of_sources, of_moments], axis=2, dtype=np.float32)

    def reasons(self, rows: Ints) -> Ints:
        """For each of `rows` [moments, n], a watched video that speaks for it, or -1."""
        reasons = np.full(rows.shape, -1)
        for source in self.sources:
            if (own := self.scores(source).reasons(rows)) is not None:
                reasons = np.where((reasons < 0) & (rows >= 0), own, reasons)
        return reasons

    def admits(self, moments: Ints, rows: Ints) -> Flags:
        admitted: Flags = rows >= 0
        for rule in self.rules:
            admitted &= rule.admits(moments, rows)
        return admitted

    def admits_videos(self, videos: pa.Array) -> Flags:
        """For a single moment, and for videos that need not be in the corpus."""
        rows = self.corpus.rows(videos)
        unknown = np.all([rule.admits_unknown(videos) for rule in self.rules], axis=0)
        known = self.admits(np.zeros(1, np.int64), rows[None])[0]
        return np.asarray(np.where(rows < 0, unknown, known))

    def eligible(self, ranking: Ranking, count: int) -> Ints:
        """The ranking is asked for more and more, until enough are admitted or it has run out."""
        found = np.full((len(self.at), count), -1)
        pending, depth = np.arange(len(self.at)), count + SPARE
        while len(pending):
            rows = ranking(pending, depth, self._among)
            admitted = self.admits(pending, rows)
            own = _packed(rows, admitted, count)
            found[pending, : own.shape[1]] = own
            has_more = (rows.shape[1] == depth) & (depth < len(self.corpus))
            pending, depth = pending[(admitted.sum(axis=1) < count) & has_more], 4 * depth
        return found[:, : (found >= 0).sum(axis=1).max()]


def as_grid(values: NDArray[Any], lists: pa.Table, moments: int, padding: int) -> NDArray[Any]:
    """A value for each row of `lists`, as [moments, ranks]."""
    ranks = ints(lists["rank"])
    grid = np.full((moments, ranks.max(initial=0)), padding, values.dtype)
    grid[ints(lists["moment"]), ranks - 1] = values
    return grid


def first_distinct(rows: Ints, count: int) -> tuple[Ints, Ints]:
    """Of each line of `rows`, the first so many distinct ones, and the column of each."""
    keys = np.sort((rows << 32) + np.arange(rows.shape[1]), axis=1)
    is_first = np.diff(keys >> 32, axis=1, prepend=-1) != 0
    columns = np.sort(np.where(is_first, keys & 0xFFFFFFFF, rows.shape[1]), axis=1)
    columns = columns[:, : min(count, is_first.sum(axis=1).max())]
    padded = columns == rows.shape[1]
    columns[padded] = 0
    return np.where(padded, -1, np.take_along_axis(rows, columns, axis=1)), columns


def _packed(rows: Ints, kept: Flags, count: int) -> Ints:
    """The first so many that are kept of each line, moved to its front."""
    kept = kept & (kept.cumsum(axis=1, dtype=np.int32) <= count)
    lengths = kept.sum(axis=1)
    packed = np.full((len(rows), lengths.max()), -1)
    packed[np.arange(packed.shape[1]) < lengths[:, None]] = rows[kept]
    return packed
