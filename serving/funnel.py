"""Sources, blend, ranker, rules. Requests, exports and evaluation all get their lists here.

Between the steps, lists are one table in order of `moment`, with the columns of `CANDIDATE_SCHEMA`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Floats, Ints, flags, floats, ints, positions, take_or_null
from nextwatch.features.corpus import Corpus
from nextwatch.features.moments import Moments
from nextwatch.models.blend.model import Blend, folds_of
from nextwatch.models.ranker.objectives.watch_time import WatchTime
from nextwatch.models.sizes import candidate_count
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.filters import NO_FILTERS, Filters
from nextwatch.serving.nomination import Nominations, as_grid, first_distinct
from nextwatch.serving.order import priorities, skips
from nextwatch.serving.ranking import as_impressions, ranker_inputs
from nextwatch.serving.rows import CANDIDATE_SCHEMA
from nextwatch.serving.sources.network import NetworkScores
from nextwatch.serving.sources.source import POOL, Source

_VOUCHED_FOR = 10
"""A caller's own candidate counts as being as likely as the one of ours at this rank."""


@dataclass(frozen=True)
class Funnel:
    corpus: Corpus
    sources: Sequence[Source]
    blend: Blend | None = None
    """None where the network is the only source. The ranker then orders alone, as in the paper."""
    ranker: ExportedNetwork | None = None
    cross_fitted: bool = False
    """Whether each user is scored only by the part of the blend that never learned from them."""

    def lists(
        self,
        at: Moments,
        k: int,
        *,
        ranked: bool = True,
        filters: Filters = NO_FILTERS,
        others: pa.Table | None = None,
    ) -> pa.Table:
        """Each moment's best k, with `rank`, `score` and `because`.

        `others` are further candidates for a single moment, which the ranker judges with ours.
        """
        nominations = self.nominations(at, filters)
        if ranked and self.ranker:
            lists = self.blended(nominations, max(k, self._ranked_count(at)))
            lists = self.ranked(nominations, lists, k, others)
        else:
            lists = self.blended(nominations, k)
        return self._explained(nominations, self.ruled(nominations, lists, k))

    def nominations(self, at: Moments, filters: Filters = NO_FILTERS) -> Nominations:
        return Nominations(at, self.corpus, self.sources, filters)

    def blended(self, nominations: Nominations, count: int) -> pa.Table:
        """At least `count` candidates where there are as many, the likeliest first."""
        at = nominations.at
        rows, nominators, pools = self._pools(nominations, count)
        logits = self._logits(nominations, rows)
        order = np.lexsort((-logits, np.where(rows < 0, np.inf, pools)))
        cells = (order + np.arange(len(at))[:, None] * rows.shape[1]).ravel()
        cells = cells[rows.take(cells) >= 0]
        moments, logits = cells // max(rows.shape[1], 1), logits.take(cells)
        labels = pa.concat_arrays([source.labels(at) for source in self.sources])
        lists = {
            "moment": moments,
            "row": rows.take(cells),
            "video": self.corpus.videos.take(rows.take(cells)),
            "source": labels.take(nominators.take(cells) * len(at) + moments),
            **dict.fromkeys(("logit", "candidate_score", "score"), logits),
        }
        return pa.table(lists, CANDIDATE_SCHEMA)

    def ranked(
        self, nominations: Nominations, lists: pa.Table, k: int, others: pa.Table | None = None
    ) -> pa.Table:
        """The first candidates in their final order, and the ranker's `score` for at least k.

        With a blend, as many are put in order whatever k is, so a longer list starts the same.
        """
        assert self.ranker
        count = self._ranked_count(nominations.at)
        if others is not None:
            lists, added = _with_others(
                nominations, lists, others, count if self.blend else len(lists)
            )
            count, k = count + added, k + added
        places = positions(ints(lists["moment"]))
        if not (scored := places < max(k, count)).any():
            return lists
        moments, shown = ints(lists["moment"]), as_impressions(nominations.at, lists.filter(scored))
        predicted = self.ranker(ranker_inputs(nominations.at, shown, moments[scored]))
        scores = np.full(len(lists), np.nan, np.float32)
        scores[scored] = predicted[WatchTime.name]
        keys = -scores.astype(np.float64)
        if self.blend:
            first, keys = places < count, places.astype(np.float64)
            keys[first] = -priorities(
                moments[first],
                floats(lists["logit"])[first],
                {name: own[first[scored]] for name, own in predicted.items()},
                skips(shown)[first[scored]],
                self.blend.clicked_share,
            )
        lists = lists.drop(["score"]).append_column("score", pa.array(scores))
        return lists.take(np.lexsort((keys, moments)))

    def ruled(self, nominations: Nominations, lists: pa.Table, k: int) -> pa.Table:
        """As the rules arrange them, cut to k, and with their `rank`."""
        for rule in nominations.rules:
            lists = rule.arrange(lists)
        ranks = positions(ints(lists["moment"])) + 1
        return lists.append_column("rank", pa.array(ranks)).filter(ranks <= k)

    def _pools(self, nominations: Nominations, count: int) -> tuple[Ints, Ints, Ints]:
        """Rows, their nominators, and the size of the first pool that held each. [moments, n]"""
        rows, nominators = nominations.pool(size := POOL if self.blend else count)
        pools = np.full(rows.shape, size)
        while size < count and rows.shape[1] == size:
            more, by = nominations.pool(size := 2 * size)
            nominators = np.hstack([nominators, by])
            pools = np.hstack([pools, np.full(more.shape, size)])
            rows, columns = first_distinct(np.hstack([rows, more]), size)
            nominators, pools = (np.take_along_axis(own, columns, 1) for own in (nominators, pools))
        return rows, nominators, pools

    def _logits(self, nominations: Nominations, rows: Ints) -> Floats:
        if not rows.size:
            return np.empty(rows.shape, np.float32)
        if self.blend:
            folds = folds_of(nominations.at.user_ids) if self.cross_fitted else None
            return self.blend.logits(nominations.signals(rows), folds)
        (scores,) = map(nominations.scores, self.sources)
        assert isinstance(scores, NetworkScores)
        return scores.logits(rows)

    def _ranked_count(self, at: Moments) -> int:
        return candidate_count(at.timelines.serving, len(self.corpus))

    def _explained(self, nominations: Nominations, lists: pa.Table) -> pa.Table:
        reasons = rows = ints(lists["row"])
        if len(lists):
            grid = as_grid(rows, lists, len(nominations.at), -1)
            reasons = nominations.reasons(grid)[ints(lists["moment"]), ints(lists["rank"]) - 1]
        return lists.append_column("because", take_or_null(self.corpus.videos, reasons))


def _with_others(
    nominations: Nominations, lists: pa.Table, others: pa.Table, count: int
) -> tuple[pa.Table, int]:
    """Puts those that the rules admit after our first `count`, and says how many they are."""
    first, rest = lists[:count], lists[count:]
    videos = others["video"].combine_chunks()
    wanted = nominations.admits_videos(videos) & ~flags(pc.is_in(videos, first["video"]))
    logit = floats(first["logit"])[:_VOUCHED_FOR].min() if len(first) else 0
    added = {"moment": 0, "row": nominations.corpus.rows(videos), "logit": logit, "score": 0}
    for name, values in added.items():
        others = others.append_column(name, pa.array(np.broadcast_to(values, len(videos))))
    others = others.select(CANDIDATE_SCHEMA.names).cast(CANDIDATE_SCHEMA).filter(wanted)
    rest = rest.filter(pc.invert(pc.is_in(rest["video"], others["video"])))
    return pa.concat_tables([first, others, rest]).combine_chunks(), len(others)
