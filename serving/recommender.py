"""Recommendations from a published bundle."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial
from html import escape
from itertools import compress, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import ints
from nextwatch.arrays.ids import shard_of
from nextwatch.arrays.threads import in_threads
from nextwatch.bundles.bundle import Bundle, logs_table
from nextwatch.errors import InputError
from nextwatch.features.log_store import LogStore
from nextwatch.features.moments import Moments
from nextwatch.logs.activity import Activity
from nextwatch.logs.recent import Recent
from nextwatch.schemas.manifest import LOGS_FOLDER
from nextwatch.schemas.summary import RunSummary
from nextwatch.schemas.time import to_moment
from nextwatch.serving.arguments import Id, as_id, id_list, listed
from nextwatch.serving.filters import FilterParser, Filters
from nextwatch.serving.loading import load_funnel
from nextwatch.serving.other_sources import Candidate, other_candidates
from nextwatch.serving.question import Question
from nextwatch.serving.request import Request
from nextwatch.serving.rows import ROW_SCHEMA, Recommendation
from nextwatch.serving.similar import similar
from nextwatch.storage.files import is_file, read_text, to_path
from nextwatch.storage.parquet import mapped

_USERS_AT_ONCE = 256
_SHARDS_KEPT = 16


class Recommender:
    """Makes lists from one bundle. Get one from `load` or `nextwatch.train`. Threads may share it.

    Example:
        >>> recommender = Recommender.load("out/current")
        >>> [row["rank"] for row in recommender.recommend(user="u17", k=3)]
        [1, 2, 3]
    """

    summary: RunSummary | None = None
    """Of the run that made it, if `nextwatch.train` returned it."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self.manifest, folder = bundle, bundle.manifest, bundle.folder
        config, has_ranker = self.manifest.config, self.manifest.has_ranker
        logs = folder / LOGS_FOLDER
        self._store = LogStore(
            logs,
            config,
            to_moment(self.manifest.as_of),
            logs if has_ranker else None,
            read=mapped(logs.glob("shard-*/*.parquet")),
            removed=folder / self.manifest.removed if self.manifest.removed else None,
            recent=Recent.read(config.max_user_events, partial(logs_table, folder, self.manifest))
            if self.manifest.update
            else None,
        )
        _ = self._store.summary, self._store.stats  # While the files are there.
        self._shard = lru_cache(_SHARDS_KEPT)(self._store.activity)
        self.funnel = load_funnel(bundle, self._store.catalogue)
        self._filters = FilterParser(self.funnel.corpus, config.videos)

    @classmethod
    def load(cls, path: str | Path) -> "Recommender":
        """Opens a bundle.

        Args:
            path: Its folder or a link to it, local or starting with `s3://` or `gs://`.

        Raises:
            InputError: A file of it is missing or changed. The message names the file.

        Example:
            >>> Recommender.load("out/current").manifest.format
            2
        """
        return cls(Bundle.open(to_path(path)))

    def _repr_html_(self) -> str | None:
        """A notebook shows the run's report, in a frame that keeps its styles to itself."""
        if not self.summary or not is_file(file := self.summary.folder / "report.html"):
            return None
        style = "width: 100%; height: 48em; border: 0"
        return f'<iframe sandbox srcdoc="{escape(read_text(file))}" style="{style}"></iframe>'

    def warm_up(self) -> None:
        """Decodes every user now, so that no request waits for that.

        Raises:
            InputError: The bundle does not give the scores that it gave when published.

        Example:
            >>> recommender.warm_up()
        """
        self._shard = lru_cache(None)(self._store.activity)
        for shard in range(self.shards):
            self._shard(shard).prepare_look_ups()
        is_amended = not self._store.catalogue.offers_all
        for probe in self.manifest.probes:
            # A rollback may have removed some of its videos since.
            offered = self._store.catalogue.offers(pa.array(probe.videos, pa.string()))
            expected = list(compress(probe.scores, offered))
            rows = self.recommend(probe.user, allow=probe.videos if is_amended else None)
            scores = [row["score"] for row in rows]
            if len(scores) != len(expected) or not np.allclose(scores, expected, 0.05, 0.05):
                raise InputError(
                    f"{self._bundle.folder}: gives {scores} for the user {probe.user!r}, "
                    f"but was published with {expected}"
                )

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
        allow: Sequence[Id] | None = None,
        block: Sequence[Id] = (),
        where: Mapping[str, Any] | None = None,
        candidates: Sequence[Candidate] = (),
    ) -> list[Recommendation]:
        """The best k videos, or as many as are eligible. Anything may be left out.

        Args:
            user: Brings in the activity and attributes that the bundle holds for this user.
            history: Videos watched since then, oldest first.
            k: How many videos are wanted. A longer list starts with the shorter one.
            rank: Whether the ranker, if there is one, has a say in the order.
            searches: Searches made since then.
            impressions: Videos shown since then.
            attributes: The user's, by the column names of `users`.
            context: The request's, by the column names of `watches` and `impressions`.
            seed_video: The video beside which the list will be shown.
            time: When the request is made. By default, the end of the bundle's data.
            allow: The only videos that may be given.
            block: Videos that may not.
            where: By the column names of `videos`, a value, a list of them, or `min` and `max`.
            candidates: Videos from other sources, which are ranked with ours. A list that is not
                ranked has no use for them.

        Returns:
            A dict for each video, best first, with the keys of `Recommendation`.

        Example:
            >>> rows = recommender.recommend("u17", history=["v3"], allow=["v3", "v8", "v9"])
            >>> {row["video"] for row in rows} <= {"v8", "v9"}
            True
        """
        question = self.question(
            user=user, history=history, k=k, rank=rank, searches=searches, impressions=impressions,
            attributes=attributes, context=context, seed_video=seed_video, time=time, allow=allow,
            block=block, where=where, candidates=candidates,
        )  # fmt: skip
        return self.answers([question])[0]

    def question(self, **given: Any) -> Question:
        """Checks all the arguments of `recommend`."""
        request = Request.of(given, self.manifest.as_of)
        at, block = self.moment(request), given["block"]
        if request.seed_video is not None and self.funnel.blend:
            at = at.with_columns(lead=[request.seed_video])
            block = [*id_list(block, "block"), request.seed_video]
        candidates = listed(given["candidates"], "candidates")
        return Question(
            request.user,
            at,
            self._checked(given["k"], len(candidates)),
            given["rank"],
            self._filters.parse(given["allow"], block, given["where"]),
            other_candidates(candidates) if candidates else None,
        )

    def answers(self, questions: Sequence[Question]) -> list[list[Recommendation]]:
        """The list for each of some questions of one kind."""
        first, at = questions[0], Moments.joined([own.at for own in questions])
        filters = Filters.joined([own.filters for own in questions])
        lists = self.funnel.lists(
            at, first.k, ranked=first.ranked, filters=filters, others=first.others
        )
        users = pa.array([own.user for own in questions], pa.string())
        rows = self._rows(lists, users.take(lists["moment"])).to_pylist()
        bounds = ints(lists["moment"]).searchsorted(np.arange(len(questions) + 1))
        return [rows[start:stop] for start, stop in pairwise(bounds)]

    def similar(
        self,
        video: Id,
        k: int = 10,
        *,
        allow: Sequence[Id] | None = None,
        block: Sequence[Id] = (),
        where: Mapping[str, Any] | None = None,
    ) -> list[Recommendation]:
        """The videos that are most like one video, by the network's vectors and by co-watch.

        Args:
            video: The one to start from. It is not in the list.
            k, allow, block, where: As for `recommend`.

        Example:
            >>> [row["because"] for row in recommender.similar("v3", k=2)]
            ['v3', 'v3']
        """
        nobody, filters = (
            self.moment(Request(self._store.as_of)),
            self._filters.parse(allow, block, where),
        )
        lists = similar(
            self.funnel.nominations(nobody, filters), as_id(video, "video"), self._checked(k)
        )
        return list(self._rows(lists, pa.nulls(len(lists), pa.string())).to_pylist())

    @property
    def shards(self) -> int:
        """How many groups the bundle's users are in."""
        return self._store.summary.shards

    def recommend_all(
        self, k: int = 10, *, rank: bool = True, shards: Iterable[int] | None = None
    ) -> Iterator[pa.Table]:
        """The list of every user, as Arrow tables of a few hundred users each.

        Args:
            k, rank: As for `recommend`.
            shards: Only the users in these groups, which are numbered from 0 to below `shards`.

        Example:
            >>> next(recommender.recommend_all(k=2))["rank"][:4].to_pylist()
            [1, 2, 1, 2]
        """

        def rows(at: Moments) -> pa.Table:
            lists = self.funnel.lists(at, self._checked(k), ranked=rank)
            return self._rows(lists, at.user_ids.take(lists["moment"]))

        return in_threads(
            rows, self._everyone_now(range(self.shards) if shards is None else shards)
        )

    def watched(self, user: Id) -> list[dict[str, str | None]]:
        """A user's watches that the bundle holds, oldest first.

        Args:
            user: An id. One that the bundle does not know has none.

        Example:
            >>> list(recommender.watched("u17")[0])
            ['video', 'title']
        """
        _, videos = self.moment(Request(self._store.as_of, as_id(user, "user"))).seen()
        titles = self._store.catalogue.titles(videos)
        return list(pa.table({"video": videos, "title": titles}).to_pylist())

    def moment(self, request: Request) -> Moments:
        """The point from which a request's features are computed."""
        return request.moment(self._store, self._stored(request.user))

    def _everyone_now(self, shards: Iterable[int]) -> Iterator[Moments]:
        for timelines in (
            timelines for shard in shards for timelines in self._store.timeline_groups(shard)
        ):
            users = np.flatnonzero(timelines.activity.is_present)
            now = pa.table({"user": users, "time": np.full(len(users), self._store.as_of)})
            yield from Moments(timelines, now).batches(_USERS_AT_ONCE)

    def _stored(self, user: str | None) -> Activity | None:
        if user is None:
            return None
        ids = pa.array([user])
        shard = self._shard(int(shard_of(ids, self.shards)[0]))
        number = int(shard.index.rows(ids)[0])
        return shard.of_users(number, number + 1) if number >= 0 else None

    def _checked(self, k: int, others: int = 0) -> int:
        if k < 1:
            raise InputError(f"k must be at least 1, got {k}")
        return min(k, len(self.funnel.corpus) + others)

    def _rows(self, lists: pa.Table, users: pa.Array) -> pa.Table:
        columns = {
            **dict(zip(lists.column_names, lists.columns, strict=True)),
            "user": users,
            "title": self._store.catalogue.titles(lists["video"]),
            "version": pa.repeat(self.manifest.version, len(lists)),
        }
        return pa.table({name: columns[name] for name in ROW_SCHEMA.names}, schema=ROW_SCHEMA)
