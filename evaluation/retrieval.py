"""Judges lists made over the full catalogue against what users went on to watch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Flags, Floats, Hashes, Ints, ints
from nextwatch.arrays.ids import id_hash, pair_hash
from nextwatch.arrays.threads import in_threads
from nextwatch.evaluation.bootstrap import Bootstrap
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.list_metrics import DEPTHS, list_metrics, overlap
from nextwatch.features.moments import Moments
from nextwatch.features.signals import video_age
from nextwatch.schemas.summary import MODEL, Estimate, ListQuality, RetrievalQuality
from nextwatch.schemas.time import SECOND
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.retrieval import Retriever

LEAD_METRIC = "NDCG@50"
SLICED_METRIC = "HR@50"
_TOP = 10
_Slices = dict[str, tuple[float, float]]
_HISTORY_SLICES: _Slices = {"none": (0, 1), "1-4": (1, 5), "5-19": (5, 20), "20+": (20, np.inf)}
_AGE_SLICES: _Slices = {
    "under 1d": (-np.inf, 1),
    "1-7d": (1, 7),
    "7-30d": (7, 30),
    "30d+": (30, np.inf),
}

PerUser = dict[str, Floats]


def judge_retrieval(
    holdout: Holdout, retrievers: Mapping[str, Retriever]
) -> RetrievalQuality | None:
    """`retrievers` has the model under the name `MODEL`."""

    def judge(at: Moments) -> tuple[PerUser, dict[str, PerUser], dict[str, Hashes]]:
        future, scored, tops = _Future.of(at, holdout.window.as_of), {}, {}
        for name, retriever in retrievers.items():
            lists = Funnel(retriever).lists(at, max(DEPTHS))
            scored[name] = future.score(lists)
            tops[name] = id_hash(lists["video"].filter(ints(lists["rank"]) <= _TOP))
        return _slices(at), scored, tops

    if not (batches := list(in_threads(judge, holdout.first_watches()))):
        return None
    groups, scored, tops = zip(*batches, strict=True)
    slices = {name: members for name, members in _joined(groups).items() if members.any()}
    metrics = {name: _joined([batch[name] for batch in scored]) for name in retrievers}
    users = len(metrics[MODEL][LEAD_METRIC])
    videos = max(len(retriever.videos) for retriever in retrievers.values())
    bootstrap = Bootstrap(users)

    def quality(own: PerUser, top: Hashes) -> ListQuality:
        return ListQuality(
            metrics={metric: bootstrap.mean(values) for metric, values in own.items()},
            coverage=len(np.unique(top)) / videos,
            overlap=overlap(top, users),
            slices={name: bootstrap.mean(own[SLICED_METRIC] * m, m) for name, m in slices.items()},
        )

    return RetrievalQuality(
        users=users,
        videos=videos,
        slice_users={name: members.sum() for name, members in slices.items()},
        recommenders={name: quality(metrics[name], _joined(tops)[name]) for name in metrics},
        leads={
            name: bootstrap.mean(metrics[MODEL][LEAD_METRIC] - own[LEAD_METRIC])
            for name, own in metrics.items()
            if name != MODEL
        },
    )


def judge_end_to_end(holdout: Holdout, funnel: Funnel) -> dict[str, dict[str, Estimate]]:
    """Top tens with and without the ranker, for the same users."""
    orders = {"candidate order": False, "both stages": True}

    def judge(at: Moments) -> dict[str, PerUser]:
        future, scored = _Future.of(at, holdout.window.as_of), {}
        for name, ranked in orders.items():
            lists = funnel.lists(at, _TOP, ranked=ranked)
            metrics = {m: v for m, v in future.score(lists).items() if m.endswith(f"@{_TOP}")}
            scored[name] = metrics | {f"seconds@{_TOP}": future.seconds(lists)}
        return scored

    batches = (at for users in holdout.first_watches() for at in users.batches(128))
    scored = list(in_threads(judge, batches))
    joined = {name: _joined([batch[name] for batch in scored]) for name in orders if scored}
    return {
        name: {metric: Bootstrap(len(values)).mean(values) for metric, values in own.items()}
        for name, own in joined.items()
    }


@dataclass(frozen=True)
class _Future:
    """What some users watched from their moment on."""

    at: Moments
    moments: Ints
    """[watches], which moment each watch follows."""
    watches: pa.Table

    @classmethod
    def of(cls, at: Moments, as_of: int) -> "_Future":
        ends = np.full(len(at), as_of)
        later = at.timelines.watches_by_user.before(at.users, ends, within=ends - at.times)
        return cls(
            at, np.repeat(np.arange(len(at)), later.count), at.timelines.watches.take(later.rows)
        )

    def score(self, lists: pa.Table) -> PerUser:
        moments, ranks = ints(lists["moment"]), ints(lists["rank"])
        listed = pair_hash(moments, lists["video"])
        watched, firsts = np.unique(self._pairs, return_index=True)
        following = pair_hash(np.arange(len(self.at)), self.at.rows["label"])

        def grid(hits: Flags) -> Flags:
            cells = np.zeros((len(self.at), max(DEPTHS)), np.bool_)
            cells[moments, ranks - 1] = hits
            return cells

        watched_count = np.bincount(self.moments[firsts], minlength=len(self.at))
        return list_metrics(
            grid(listed == following[moments]), grid(np.isin(listed, watched)), watched_count
        )

    def seconds(self, lists: pa.Table) -> Floats:
        """How long each user went on to watch the listed videos."""
        if "watch_time" not in self.watches.column_names:
            return np.zeros(len(self.at))
        listed = np.isin(self._pairs, pair_hash(ints(lists["moment"]), lists["video"]))
        seconds = ints(self.watches["watch_time"]) / SECOND
        return np.bincount(self.moments, listed * seconds, len(self.at)).astype(np.float64)

    @property
    def _pairs(self) -> Hashes:
        return pair_hash(self.moments, self.watches["video"])


def _slices(at: Moments) -> PerUser:
    """Whether each user is in each slice, by their history and by their next video's age."""
    ages = video_age(at) if "uploaded" in at.videos.column_names else np.full(len(at), np.nan)
    axes = [("history", at.watched.count, _HISTORY_SLICES), ("video age", ages, _AGE_SLICES)]
    return {
        f"{axis} {name}": ((low <= values) & (values < high)).astype(np.float64)
        for axis, values, slices in axes
        for name, (low, high) in slices.items()
    }


def _joined(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
