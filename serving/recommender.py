"""Recommendations from a published bundle."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from nextwatch.features.activity import Activity
from nextwatch.features.ids import shard_of
from nextwatch.features.moments import Moments
from nextwatch.features.store import Store
from nextwatch.features.threads import in_threads
from nextwatch.models.index import ScannIndex
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.manifest import CANDIDATE_FOLDER, INDEX_FOLDER, LOGS_FOLDER, RANKER_FOLDER
from nextwatch.schemas.storage import place
from nextwatch.schemas.time import parse_moment, to_moment
from nextwatch.serving.bundle import Bundle
from nextwatch.serving.network import Network
from nextwatch.serving.request import Id, Request
from nextwatch.serving.retrieval import Retriever
from nextwatch.serving.stages import Stages
from nextwatch.serving.video_vectors import read_videos

_USERS_AT_ONCE = 256
_SHARDS_KEPT = 16


class Recommendation(TypedDict):
    user: str | None
    rank: int
    """From 1."""
    video: str
    title: str | None
    score: float
    """The expected watch time in seconds if the list is ranked, or else the candidate score."""
    candidate_score: float
    source: str
    version: str


ROW_SCHEMA = pa.schema(
    dict.fromkeys(Recommendation.__annotations__, pa.string())
    | {"rank": pa.int64(), "score": pa.float32(), "candidate_score": pa.float32()}
)


class Recommender:
    """Example:
    recommender = Recommender.load("out/current")
    recommender.recommend(user="u17", history=["v3"], k=10)
    """

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self.manifest, folder = bundle, bundle.manifest, bundle.folder
        logs, has_ranker = folder / LOGS_FOLDER, self.manifest.has_ranker
        self._store = Store(
            logs, self.manifest.config, to_moment(self.manifest.as_of), logs if has_ranker else None
        )
        self._shard = lru_cache(_SHARDS_KEPT)(self._store.activity)
        candidate, index = folder / CANDIDATE_FOLDER, ScannIndex.load(folder / INDEX_FOLDER)
        self.stages = Stages(
            Retriever.of_network(
                Network.load(candidate), index, read_videos(folder), self.manifest.config
            ),
            Network.load(folder / RANKER_FOLDER) if has_ranker else None,
        )

    @classmethod
    def load(cls, path: str | Path) -> "Recommender":
        """Raises `InputError`, naming the file, unless the bundle is whole."""
        return cls(Bundle.open(place(path)))

    def recommend(
        self,
        user: Id | None = None,
        history: Sequence[Id] | None = None,
        k: int = 10,
        *,
        rank: bool = True,
        searches: Sequence[str] = (),
        impressions: Sequence[Id] = (),
        attributes: Mapping[str, Any] | None = None,
        context: Mapping[str, Any] | None = None,
        seed_video: Id | None = None,
        time: datetime | str | None = None,
    ) -> list[Recommendation]:
        """The best k videos, or as many as are eligible. Anything may be left out.

        Args:
            user: Brings in the activity and attributes that the bundle holds for this user.
            history: Videos watched since then, oldest first.
            rank: Whether the ranker, if there is one, orders the candidates.
            searches: Searches made since then.
            impressions: Videos shown since then.
            attributes: The user's, by the column names of `users`.
            context: The request's, by the column names of `watches` and `impressions`.
            seed_video: The video beside which the list will be shown.
            time: When the request is made. By default, the end of the bundle's data.
        """
        request = Request(
            time=parse_moment(time or self.manifest.as_of, "time"),
            user=user,
            history=history or (),
            searches=searches,
            impressions=impressions,
            attributes=attributes or {},
            context=context or {},
            seed_video=seed_video,
        )
        rows = self._rows(self.moment(request), k, rank).to_pylist()
        return [row | {"user": None if user is None else str(user)} for row in rows]

    def recommend_all(self, k: int = 10, *, rank: bool = True) -> Iterator[pa.Table]:
        """The lists of every user in the bundle, as tables of `Recommendation` rows."""
        return in_threads(lambda at: self._rows(at, k, rank), self._everyone_now())

    def _everyone_now(self) -> Iterator[Moments]:
        for past in self._store.all_pasts():
            users = np.arange(len(past.activity.users))
            now = pa.table({"user": users, "time": np.full(len(users), self._store.as_of)})
            yield from Moments(past, now).batches(_USERS_AT_ONCE)

    def watched(self, user: Id) -> list[dict[str, str | None]]:
        """The `video` and `title` of each of a user's watches in the bundle, oldest first."""
        _, videos = self.moment(Request(self._store.as_of, user)).seen()
        titles = self._store.catalogue.titles(videos)
        return list(pa.table({"video": videos, "title": titles}).to_pylist())

    def moment(self, request: Request) -> Moments:
        """The point from which a request's features are computed."""
        return request.moment(self._store, self._stored(request.user))

    def _stored(self, user: Id | None) -> Activity | None:
        if user is None:
            return None
        ids = pa.array([str(user)])
        shard = self._shard(int(shard_of(ids, self._store.summary.shards)[0]))
        number = int(shard.index.rows(ids)[0])
        return shard.of_users(number, number + 1) if number >= 0 else None

    def _rows(self, at: Moments, k: int, rank: bool) -> pa.Table:
        if k < 1:
            raise InputError(f"k must be at least 1, got {k}")
        lists = self.stages.lists(at, min(k, len(self.stages.retriever.videos)), ranked=rank)
        columns = {
            **dict(zip(lists.column_names, lists.columns, strict=True)),
            "user": at.user_ids.take(lists["moment"]),
            "title": self._store.catalogue.titles(lists["video"]),
            "version": pa.repeat(self.manifest.version, len(lists)),
        }
        return pa.table({name: columns[name] for name in ROW_SCHEMA.names}, schema=ROW_SCHEMA)
