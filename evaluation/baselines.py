"""The recommenders that are compared: what is served, and each source on its own."""

from collections.abc import Sequence

import numpy as np

from nextwatch.arrays.columns import Hashes, Ints, ints
from nextwatch.evaluation.list_metrics import DEPTHS
from nextwatch.features.moments import Moments
from nextwatch.schemas.summary import MODEL, UNRANKED
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.nomination import Nominations, as_grid, first_distinct
from nextwatch.serving.sources.co_watch import CoWatch
from nextwatch.serving.sources.context import TrendingInContext
from nextwatch.serving.sources.source import POOL, Source
from nextwatch.serving.sources.trending import Trending

BASELINES = (CoWatch.name, Trending.name, TrendingInContext.name)
"""Judged in every run, whether or not they are served."""
_DEPTH = max(DEPTHS)
_FILLING = 3
"""Which of trending's rankings fills up the lists of a source that has run out."""

Compared = dict[str, list[Hashes]]
"""By recommender, its lists as `Corpus.hashes`, [moments, n]. Of several, the best counts."""


def compared(funnel: Funnel, alone: Sequence[Source], at: Moments) -> Compared:
    """The funnel's lists as `MODEL`, also `UNRANKED` if it has a ranker, and those of `alone`."""
    nominations = funnel.nominations(at)
    orders = {MODEL: funnel.blended(nominations, _DEPTH)}
    if funnel.ranker:
        orders = {MODEL: funnel.ranked(nominations, orders[MODEL], 1), UNRANKED: orders[MODEL]}
    rows = {}
    for name, order in orders.items():
        lists = funnel.ruled(nominations, order, _DEPTH)
        rows[name] = [as_grid(ints(lists["row"]), lists, len(at), -1)]
    rows |= _each_alone(nominations, alone)
    return {name: [funnel.corpus.hashes[own] for own in all] for name, all in rows.items() if all}


def _each_alone(nominations: Nominations, sources: Sequence[Source]) -> dict[str, list[Ints]]:
    ranked = {source.name: nominations.ranked(source, POOL) for source in sources}
    filling = [own[:, :_DEPTH] for own in ranked.get(Trending.name, [])[_FILLING:][:1]]

    def filled(rows: Ints) -> Ints:
        is_full = rows.shape[1] == _DEPTH and rows.min() >= 0
        return rows if is_full else first_distinct(np.hstack([rows, *filling]), _DEPTH)[0]

    return {name: [filled(own[:, :_DEPTH]) for own in all] for name, all in ranked.items()}
