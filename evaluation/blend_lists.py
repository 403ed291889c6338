"""What the blend learns from: the sources' candidates at watches of the hold-out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from nextwatch.arrays.columns import Flags, Floats, Ints, offsets
from nextwatch.arrays.threads import in_threads
from nextwatch.evaluation.holdout import Holdout
from nextwatch.features.moments import Moments
from nextwatch.models.blend.model import Blend, folds_of
from nextwatch.models.blend.training import Lists
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.nomination import AGE_SIGNAL, starting_weights
from nextwatch.serving.sources.source import POOL, Source

_WANTED_WATCHES = 3_000
_MOST_PER_USER = 10
_MOST_LISTS = 5_000
_STALE_SHARE = 0.125
"""Of the lists, where updates are replayed. It has to cope when they stop coming."""

_Part = tuple[Floats, Flags, Ints, Ints]


def blend_lists(
    holdout: Holdout, funnel: Funnel, updates: Sequence[int], updated: Callable[[int], Funnel]
) -> Lists:
    """At each user's first watch, and at their next ones where there are few users.

    The funnel as `updated` at each of `updates` is shown the watches up to the next.
    """
    per_user = np.clip(_WANTED_WATCHES // max(holdout.window.holdout_users, 1), 1, _MOST_PER_USER)
    names, none = [*starting_weights(funnel.sources)], np.empty(0, np.int64)
    parts: list[_Part] = [
        (np.empty((0, POOL, len(names)), np.float32), np.empty((0, POOL), np.bool_), none, none)
    ]
    stale = round(_MOST_LISTS * _STALE_SHARE) if updates else _MOST_LISTS
    parts += _listed(funnel, holdout.first_watches(per_user), stale)
    for start, stop in pairwise([*updates, holdout.window.as_of]):
        if batches := [*holdout.first_watches(per_user, (start, stop))]:
            parts += _listed(updated(start), batches, (_MOST_LISTS - stale) // len(updates))
    signals, filled, labels, folds = map(np.concatenate, zip(*parts, strict=True))
    if not updates:  # After a single count, its age would only stand for the time of day.
        signals[:, :, names.index(AGE_SIGNAL)] = 0
    width = filled.sum(axis=1).max(initial=1)
    return Lists(signals[:, :width], filled[:, :width], labels, folds)


def _listed(funnel: Funnel, batches: Iterable[Moments], most: int) -> Iterator[_Part]:
    def listed(at: Moments) -> _Part:
        nominations = funnel.nominations(at)
        rows, _ = nominations.pool(POOL)
        rows = np.pad(rows, ((0, 0), (0, POOL - rows.shape[1])), constant_values=-1)
        hits = (rows == funnel.corpus.rows(at.rows["label"])[:, None]) & (rows >= 0)
        kept, labels = np.nonzero(hits)
        return nominations.signals(rows)[kept], rows[kept] >= 0, labels, folds_of(at.user_ids)[kept]

    for part in in_threads(listed, batches):
        yield part
        if (most := most - len(part[0])) <= 0:
            break


def influences(blend: Blend, sources: Sequence[Source], lists: Lists) -> dict[str, float]:
    """Each source's share of how far the logits within a list move when it is silenced."""
    if not len(signals := lists.signals[:200]):
        return {}
    logits, moved = blend.logits(signals), {}
    ends = offsets(np.array([len(own.weights) for own in sources]))
    for source, start, stop in zip(sources, ends[:-1], ends[1:], strict=True):
        silenced = signals.copy()
        silenced[:, :, start:stop] = signals[:, :, start:stop].mean(axis=1, keepdims=True)
        change = logits - blend.logits(silenced)
        moved[source.name] = float(change.std(axis=1, where=lists.filled[:200]).mean())
    return {name: own / max(sum(moved.values()), 1e-9) for name, own in moved.items()}
