"""The users and moments that models are judged on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextwatch.arrays.columns import flags, ints
from nextwatch.arrays.ids import id_lots
from nextwatch.arrays.threads import in_threads
from nextwatch.features.labels import holdout_labels
from nextwatch.features.log_store import EVENTS_AT_ONCE, LogStore
from nextwatch.features.moments import Moments
from nextwatch.features.pages import holdout_impressions
from nextwatch.features.split import cutoffs, impression_cutoffs
from nextwatch.features.timelines import Timelines
from nextwatch.logs.activity import Activity
from nextwatch.schemas.summary import Window

MOST_USERS = 10_000
"""Enough for a standard error of 0.005 or less. More are sampled down to it, by id."""
_USERS_AT_ONCE = 256


@dataclass(frozen=True)
class Holdout:
    store: LogStore
    window: Window
    most_users: int = MOST_USERS

    def after(self, seen_until: int | None) -> "Holdout":
        """Without the start of the hold-out that a model has already trained on, if any."""
        if seen_until is None or self.window.cutoff is None or seen_until <= self.window.cutoff:
            return self
        return replace(self, window=self.window.model_copy(update={"cutoff": seen_until}))

    def first_watches(
        self, count: int = 1, within: tuple[int, int] | None = None
    ) -> Iterator[Moments]:
        """In batches, each user's first watches of the hold-out, or of a stretch `within` it."""
        for timelines in self._timeline_groups:
            starts = cutoffs(timelines, self.window)
            at = holdout_labels(timelines, starts.clip(min=within[0]) if within else starts, count)
            at = at.take(np.flatnonzero(at.times < within[1])) if within else at
            yield from at.batches(_USERS_AT_ONCE)

    def first_watches_between(self, start: int, stop: int) -> Iterator[Moments]:
        """Those of the users' very first watches of the hold-out that fall in a stretch of it."""
        for at in self._firsts:
            yield from at.take(np.flatnonzero((start <= at.times) & (at.times < stop))).batches(
                _USERS_AT_ONCE
            )

    def impressions(self) -> Iterator[Moments]:
        """The hold-out's impressions, with each user's in one batch."""
        for timelines in self._timeline_groups:
            at = holdout_impressions(
                timelines, impression_cutoffs(timelines, self.window), self.window.as_of
            )
            if len(at):
                yield at

    def clicked_share(self) -> float:
        """Of the watches, those that were clicks, while and for whom impressions were logged."""
        clicks = watches = 0
        for timelines in self._timeline_groups:
            shown, watched = timelines.impressions, timelines.watches
            if len(shown):
                logged = np.isin(ints(watched["user"]), ints(shown["user"]))
                logged &= ints(watched["time"]) >= ints(shown["time"]).min()
                watches += int(logged.sum())
                clicks += int(flags(shown["clicked"]).sum())
        return min(clicks / watches, 1) if watches else 1

    @cached_property
    def _firsts(self) -> list[Moments]:
        return [holdout_labels(own, cutoffs(own, self.window)) for own in self._timeline_groups]

    @cached_property
    def _timeline_groups(self) -> list[Timelines]:
        """Only of the users who are judged, who are few enough to be held."""
        shards = range(self.store.summary.shards)
        read = in_threads(lambda shard: self._sampled(self.store.activity(shard)), shards)
        return [*map(self.store.timelines, Activity.joined([*read]).parts(EVENTS_AT_ONCE))]

    def _sampled(self, activity: Activity) -> Activity:
        """Drops the users who are not drawn, or who did nothing in the hold-out."""
        lots = id_lots(activity.users["user"])
        cutoff = self.window.cutoff
        active = np.full(len(lots), cutoff is None)
        if cutoff is not None:
            for events in activity.events.values():
                active[ints(events["user"])[ints(events["time"]) >= cutoff]] = True
        return activity.only(active & (lots * self.window.holdout_users <= self.most_users))
