"""The users and moments that models are judged on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nextwatch.features.ids import id_hash, scramble
from nextwatch.features.labels import holdout_labels
from nextwatch.features.moments import Moments
from nextwatch.features.pages import holdout_impressions
from nextwatch.features.split import cutoffs, impression_cutoffs
from nextwatch.features.store import Store
from nextwatch.schemas.summary import Window

MOST_USERS = 20_000
"""Enough for a standard error of 0.004 or less. More are sampled down to it, by id."""
_USERS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Holdout:
    store: Store
    window: Window
    most_users: int = MOST_USERS

    def first_watches(self) -> Iterator[Moments]:
        """Each user's first watch of the hold-out, in batches."""
        for past in self.store.all_pasts():
            at = self._sampled(holdout_labels(past, cutoffs(past, self.window)))
            yield from at.batches(_USERS_AT_ONCE)

    def impressions(self) -> Iterator[Moments]:
        """The hold-out's impressions, with each user's in one batch."""
        for past in self.store.all_pasts():
            at = holdout_impressions(past, impression_cutoffs(past, self.window), self.window.as_of)
            if len(at := self._sampled(at)):
                yield at

    def _sampled(self, at: Moments) -> Moments:
        lots = scramble(id_hash(at.user_ids)) / 2.0**64
        return at.take(np.flatnonzero(lots * self.window.holdout_users <= self.most_users))
