"""Judges lists made over the full catalogue against what users went on to watch."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextwatch.arrays.columns import Floats, Hashes, Ints, ints
from nextwatch.arrays.ids import id_hash, pair_hash, scramble
from nextwatch.arrays.threads import in_threads
from nextwatch.evaluation.baselines import Compared
from nextwatch.evaluation.bootstrap import Bootstrap
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.list_metrics import DEPTHS, list_metrics, overlap
from nextwatch.features.moments import Moments
from nextwatch.features.signals import video_age
from nextwatch.schemas.summary import MODEL, Estimate, ListQuality, RetrievalQuality
from nextwatch.schemas.time import SECOND

LEAD_METRIC = "NDCG@50"
SLICED_METRIC = "HR@50"
_TOP = 10
SECONDS = f"seconds@{_TOP}"
_TOPS = "tops"
_NEWCOMERS = "history none"
_Slices = dict[str, tuple[float, float]]
_HISTORY_SLICES: _Slices = {"none": (0, 1), "1-4": (1, 5), "5-19": (5, 20), "20+": (20, np.inf)}
_AGE_SLICES: _Slices = {
    "under 1d": (-np.inf, 1),
    "1-7d": (1, 7),
    "7-30d": (7, 30),
    "30d+": (30, np.inf),
}

PerUser = dict[str, Floats]
Lister = Callable[[Moments], Compared]


@dataclass(frozen=True)
class Judged:
    """Every recommender's figures for each user."""

    metrics: dict[str, PerUser]
    tops: dict[str, Hashes]
    """[users, 10]"""
    slices: PerUser

    @classmethod
    def of(cls, holdout: Holdout, lists: Lister) -> "Judged | None":
        """None if nobody watched anything in the hold-out."""
        return cls.at(((own, lists) for own in holdout.first_watches()), holdout.window.as_of)

    @classmethod
    def at(cls, moments: Iterable[tuple[Moments, Lister]], as_of: int) -> "Judged | None":
        """Each batch of moments comes with what makes its lists."""

        def judge(batch: tuple[Moments, Lister]) -> tuple[PerUser, dict[str, list[PerUser]]]:
            at, lists = batch
            future = _Future.of(at, as_of)
            return _slices(at), {name: [*map(future.score, all)] for name, all in lists(at).items()}

        if not (batches := list(in_threads(judge, moments))):
            return None
        groups, scored = zip(*batches, strict=True)
        slices, metrics = _joined(groups), {}
        returning = 1 - slices[_NEWCOMERS] + 1e-9
        for name in scored[0]:
            variants = map(_joined, zip(*(batch[name] for batch in scored), strict=True))
            metrics[name] = max(variants, key=lambda own: own[LEAD_METRIC] @ returning)
        return cls(metrics, {name: own.pop(_TOPS) for name, own in metrics.items()}, slices)

    def only(self, names: Mapping[str, str]) -> "Judged":
        """Some of the recommenders, each by its new name and its old."""
        metrics = {new: self.metrics[old] for new, old in names.items()}
        tops = {new: self.tops[old] for new, old in names.items()}
        return Judged(metrics, tops, self.slices)

    def without(self, name: str) -> "Judged":
        return self.only({own: own for own in self.metrics if own != name})

    def served_as(self, name: str) -> "Judged":
        """With the recommender of that name in the place of `MODEL`."""
        return self.only({own: own for own in self.metrics} | {MODEL: name}).without(name)

    def quality(self, videos: int) -> RetrievalQuality:
        """For the users with a history, if there are any. The slices are of all users."""
        counted = self.slices[_NEWCOMERS] == 0
        counted = counted | (only_newcomers := not counted.any())
        slices = {name: members for name, members in self.slices.items() if members.any()}
        bootstrap, weights, model = Bootstrap(len(counted)), counted * 1.0, self.metrics[MODEL]

        def mean(values: Floats, members: Floats = weights) -> Estimate:
            return bootstrap.mean(values * members, members)

        def quality(own: PerUser, tops: Hashes) -> ListQuality:
            return ListQuality(
                metrics={metric: mean(values) for metric, values in own.items()},
                coverage=len(np.unique(tops[tops > 0])) / videos,
                overlap=overlap(tops[tops > 0], len(tops)),
                slices={
                    name: mean(own[SLICED_METRIC], members) for name, members in slices.items()
                },
            )

        def leads(metric: str) -> dict[str, Estimate]:
            others = self.metrics.items() if metric in model else ()
            return {
                name: mean(model[metric] - own[metric]) for name, own in others if name != MODEL
            }

        return RetrievalQuality(
            users=counted.sum(),
            only_newcomers=only_newcomers,
            videos=videos,
            slice_users={name: members.sum() for name, members in slices.items()},
            recommenders={
                n: quality(own, self.tops[n][counted]) for n, own in self.metrics.items()
            },
            leads=leads(LEAD_METRIC),
            leads_in_seconds=leads(SECONDS),
        )


@dataclass(frozen=True)
class _Future:
    """What some users watched from their moment on."""

    following: Hashes
    """[moments], the next video."""
    pairs: Hashes
    """Of a moment and a video that was watched from it on, in order."""
    seconds: Floats | None
    """[pairs], if watch times are logged."""
    counts: Ints
    """[moments], how many of the pairs each has."""

    @classmethod
    def of(cls, at: Moments, as_of: int) -> "_Future":
        ends = np.full(len(at), as_of)
        later = at.timelines.watches_by_user.before(at.users, ends, within=ends - at.times)
        moments = np.repeat(np.arange(len(at)), later.count)
        watches = at.timelines.watches.take(later.rows)
        pairs, firsts, places = np.unique(
            pair_hash(moments, watches["video"]), return_index=True, return_inverse=True
        )
        seconds = None
        if "watch_time" in watches.column_names:
            seconds = np.bincount(places, ints(watches["watch_time"]) / SECOND).astype(np.float64)
        counts = np.bincount(moments[firsts], minlength=len(at))
        return cls(id_hash(at.rows["label"]), pairs, seconds, counts)

    def score(self, videos: Hashes) -> dict[str, Any]:
        videos = np.pad(videos, ((0, 0), (0, max(DEPTHS) - videos.shape[1])))
        listed = scramble(np.arange(len(videos)))[:, None] ^ videos
        places = self.pairs[:-1].searchsorted(listed)
        is_watched = self.pairs[places] == listed
        metrics = list_metrics(videos == self.following[:, None], is_watched, self.counts)
        if self.seconds is not None:
            metrics[SECONDS] = np.sum(self.seconds[places[:, :_TOP]] * is_watched[:, :_TOP], axis=1)
        return {**metrics, _TOPS: videos[:, :_TOP].copy()}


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
