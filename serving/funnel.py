"""Both stages together. Requests, exports and evaluation all get their lists here."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import ints, positions
from nextwatch.features.moments import Moments
from nextwatch.models.sizes import candidate_count
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.ranking import rank
from nextwatch.serving.retrieval import Retriever

SOURCES = pa.array(["nextwatch-popular", "nextwatch-attributes", "nextwatch-history"])
"""What a list rests on: nothing, the user's attributes alone, or their watches and searches."""


@dataclass(frozen=True)
class Funnel:
    retriever: Retriever
    ranker: ExportedNetwork | None = None

    def lists(
        self, at: Moments, k: int, *, ranked: bool = True, others: pa.Table | None = None
    ) -> pa.Table:
        """`moment`, `rank`, `video`, `score`, `source` and `candidate_score`, in order.

        `others` are further candidates for a single moment, which the ranker judges with ours.
        """
        ranker = self.ranker if ranked else None
        depth = (
            max(k, candidate_count(at.timelines.serving, len(self.retriever.videos)))
            if ranker
            else k
        )
        lists = self.retriever.nominate(at, depth)
        lists = lists.append_column("source", _sources(at, self.retriever).take(lists["moment"]))
        if ranker and others is not None:
            new = pc.invert(pc.is_in(others["video"], lists["video"]))
            lists = pa.concat_tables([lists, others.filter(new)]).combine_chunks()
        if ranker and len(lists):
            lists = rank(ranker, at, lists, k)
        else:
            lists = lists.append_column("score", lists["candidate_score"])
        return lists.append_column("rank", pa.array(positions(ints(lists["moment"])) + 1))


def _sources(at: Moments, retriever: Retriever) -> pa.Array:
    moments, videos = at.seen()
    has_history = np.bincount(moments, retriever.rows(videos) >= 0, len(at)) > 0
    if "searches" in at.timelines.activity.events:
        has_history |= at.timelines.searches_by_user.before(at.users, at.times).count > 0
    return SOURCES.take(np.where(has_history, 2, at.timelines.activity.has_attributes[at.users]))
