"""The simple recommenders that a model has to beat. They see what it was trained on."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from nextwatch.arrays.columns import Floats, Ints, contiguous, floats, ints
from nextwatch.arrays.ids import IdIndex
from nextwatch.arrays.threads import in_threads
from nextwatch.arrays.totals import Merger, summed
from nextwatch.features.log_store import LogStore
from nextwatch.features.moments import Moments
from nextwatch.features.split import cutoffs, watches_before
from nextwatch.models.index import Found, Vectors, best
from nextwatch.schemas.summary import Window
from nextwatch.serving.retrieval import Retriever

T = TypeVar("T")

RECENT_POPULARITY = "recent popularity"
DECAYED_POPULARITY = "decayed popularity"
CO_WATCH = "co-watch"

CO_WATCH_REACH = 3
"""How many watches on still count as watched together, each for less than the one before."""
_QUERIES_AT_ONCE = 32
_MOST_CO_WATCH_PAIRS = 30_000_000


def baselines(store: LogStore, window: Window) -> dict[str, Retriever]:
    counts = _popularity(store, window)
    videos, decayed = contiguous(counts["video"]), floats(counts["decayed"])
    tie_break = decayed / (2 * decayed.max() + 1)
    rows = IdIndex(videos).rows

    def last_watched(at: Moments) -> Ints:
        latest = at.watched.last(1)
        queries = np.full(len(at), -1)
        queries[latest.count > 0] = rows(at.timelines.watches["video"].take(latest.rows))
        return queries

    co_watch = _CoWatchIndex(_co_watches(store, window, videos), tie_break)
    return {
        RECENT_POPULARITY: _same_for_all(floats(counts["recent"]) + tie_break, videos),
        DECAYED_POPULARITY: _same_for_all(decayed, videos),
        CO_WATCH: Retriever.of(last_watched, co_watch, videos),
    }


def _by_shard(store: LogStore, window: Window, count: Callable[[pa.Table], T]) -> Iterator[T]:
    """`count` is given each shard's training watches."""

    def counted(shard: int) -> T:
        timelines = store.timelines(store.activity(shard, "watches"))
        return count(watches_before(timelines, cutoffs(timelines, window)))

    return in_threads(counted, range(store.summary.shards))


def _popularity(store: LogStore, window: Window) -> pa.Table:
    """By video: watches within one hold-out's length, and all watches halved for each such length.

    A hold-out of last watches has no length and no common moment, so all watches count alike.
    """
    totals = Merger(partial(summed, by=["video"]))

    def count(watches: pa.Table) -> pa.Table:
        lengths_ago = np.zeros(len(watches))
        if window.cutoff is not None:
            lengths_ago = (window.cutoff - ints(watches["time"])) / (window.as_of - window.cutoff)
        weights = {"recent": (lengths_ago <= 1) * 1.0, "decayed": 0.5 ** lengths_ago.clip(max=100)}
        return summed([pa.table({"video": watches["video"], **weights})], by=["video"])

    for counts in _by_shard(store, window, count):
        totals.add(counts)
    return totals.result().sort_by("video")


def _co_watches(store: LogStore, window: Window, videos: pa.Array) -> sparse.csr_array:
    """[videos + 1, videos]: how often each was followed by each. The last row is empty."""
    rows_of, shape = IdIndex(videos).rows, (len(videos) + 1, len(videos))

    def count(watches: pa.Table) -> sparse.csr_array:
        users, rows = ints(watches["user"]), rows_of(watches["video"]).astype(np.int32)
        own = sparse.csr_array(shape, dtype=np.float32)
        for gap in range(1, CO_WATCH_REACH + 1):
            earlier = np.flatnonzero(users[:-gap] == users[gap:])
            weights = np.full(len(earlier), 1 / gap, np.float32)
            own += sparse.csr_array((weights, (rows[earlier], rows[earlier + gap])), shape)
        return own

    together = sparse.csr_array(shape, dtype=np.float32)
    for counts in _by_shard(store, window, count):
        together += counts
        if together.nnz > _MOST_CO_WATCH_PAIRS:
            break
    return together


def _same_for_all(scores: Floats, videos: pa.Array) -> Retriever:
    return Retriever.of(lambda at: np.ones((len(at), 1), np.float32), _FixedIndex(scores), videos)


class _FixedIndex:
    def __init__(self, scores: Floats) -> None:
        self._rows = np.argsort(-scores, kind="stable")
        self._scores = scores[self._rows].astype(np.float32)

    def __len__(self) -> int:
        return len(self._rows)

    def search(self, queries: Vectors, depth: int) -> Found:
        times = (len(queries), 1)
        return np.tile(self._rows[:depth], times), np.tile(self._scores[:depth], times)


class _CoWatchIndex:
    """Searched with the row of each user's last watch. Popularity fills in and breaks ties."""

    def __init__(self, together: sparse.csr_array, tie_break: Floats) -> None:
        self._together = together
        self._tie_break = (tie_break / CO_WATCH_REACH**2).astype(np.float32)
        self._popular = np.argsort(-tie_break, kind="stable")

    def __len__(self) -> int:
        return len(self._tie_break)

    def search(self, queries: Ints, depth: int) -> Found:
        distinct, places = np.unique(queries, return_inverse=True)
        blocks = np.split(distinct, range(_QUERIES_AT_ONCE, len(distinct), _QUERIES_AT_ONCE))
        rows, scores = zip(*(self._search(block, depth) for block in blocks), strict=True)
        return np.concatenate(rows)[places], np.concatenate(scores)[places]

    def _search(self, queries: Ints, depth: int) -> Found:
        """Only what followed one of these videos, or is among the most popular, can be best."""
        followers = self._together[queries]
        possible = np.zeros(len(self), np.bool_)
        possible[followers.indices] = possible[self._popular[:depth]] = True
        rows = np.flatnonzero(possible)
        return best(rows[None], followers[:, rows].toarray() + self._tie_break[rows], depth)
