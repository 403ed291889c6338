"""Judges the hold-out both as it would be served with updates, and without."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from nextwatch.components.evaluate.models import TrainedParts
from nextwatch.evaluation.baselines import BASELINES, Compared, compared
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.lists import Judged, Lister
from nextwatch.features.moments import Moments
from nextwatch.schemas.settings import ListSettings
from nextwatch.schemas.summary import MODEL, NOT_UPDATED, UNRANKED, Freshness
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.sources import Source

_OTHERWISE = "at the other cadence"


@dataclass(frozen=True)
class Replay:
    config: ListSettings
    holdout: Holdout
    parts: TrainedParts
    funnel: Funnel
    """At the start of the hold-out, with the ranker if there is one."""

    def judged(self) -> tuple[Judged | None, Freshness | None]:
        """The lists at the user's cadence beside the baselines, and what updates gain."""
        if len(ends := self.parts.sources.ends) < 2:
            return Judged.of(self.holdout, self._lister(self.funnel)), None
        if not (judged := Judged.at(self._batches(), self.holdout.window.as_of)):
            return None, None
        served, is_updated = UNRANKED if self.funnel.ranker else MODEL, self._is_updated
        fresh, stale = (served, _OTHERWISE) if is_updated else (_OTHERWISE, served)
        gain = judged.only({MODEL: fresh, NOT_UPDATED: stale}).quality(len(self.funnel.corpus))
        freshness = Freshness(interval=ends[1] - ends[0], is_served=is_updated, quality=gain)
        return judged.without(_OTHERWISE), freshness

    @property
    def _is_updated(self) -> bool:
        return self.config.serving.update_interval is not None

    def _batches(self) -> Iterator[tuple[Moments, Lister]]:
        stale = None if self._is_updated else self._lister(self.funnel)
        for start, stop in pairwise([*self.parts.sources.ends, self.holdout.window.as_of]):
            if not (batches := [*self.holdout.first_watches_between(start, stop)]):
                continue
            fresh = replace(self.parts.funnel(start), ranker=self.funnel.ranker)
            served, other = (stale, fresh) if stale else (self._lister(fresh), self.funnel)
            both = partial(_beside, served, replace(other, ranker=None))
            yield from ((at, both) for at in batches)

    def _lister(self, funnel: Funnel) -> Lister:
        unserved = [name for name in BASELINES if name not in {own.name for own in funnel.sources}]
        alone = [
            *self._judged_alone(funnel),
            *self.parts.sources.counted(unserved, funnel.corpus, self.config),
        ]
        return partial(compared, funnel, alone)

    def _judged_alone(self, funnel: Funnel) -> list[Source]:
        """The same ones all through the hold-out."""
        are_on = zip(funnel.sources, self.funnel.sources, strict=True)
        return [own for own, first in are_on if funnel.blend and first.is_on][::-1]


def _beside(served: Lister, other: Funnel, at: Moments) -> Compared:
    return served(at) | {_OTHERWISE: compared(other, [], at)[MODEL]}
