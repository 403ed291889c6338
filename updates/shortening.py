"""Cuts histories down to what an update has to count, which is seldom more than their ends."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, Ints, contiguous, ints
from nextwatch.features.timelines import Timelines
from nextwatch.logs.activity import Activity, with_users
from nextwatch.logs.recent import Recent, in_hours
from nextwatch.schemas.time import parse_duration
from nextwatch.serving.sources.watch_log import CONTEXT

_ALWAYS, _NEVER = -(2**62), 2**62


def shortened(
    timelines: Timelines, recents: Sequence[Recent], affected: Mapping[str, Flags]
) -> Activity:
    """Without the early events that a `Change` need not have under any of the `recents`.

    `affected` are, by table, the events that may count differently for another reason.
    """
    stored, impressions = timelines.activity, timelines.config.impressions
    since = _first_differences(stored, recents, affected)
    cuts = _context_starts(timelines.watches, since)
    if impressions:
        cuts = np.minimum(cuts, since - 2 * parse_duration(impressions.attribution_window))
    kept = {name: _is_from(events, cuts) for name, events in stored.events.items()}

    plays = stored.events["watches"]
    later = [plays.filter(_is_from(plays, since)), *_added(stored, recents, "watches")]
    kept["watches"] |= _has_pair_in(plays, pa.concat_tables(later))
    return replace(stored, events={n: own.filter(kept[n]) for n, own in stored.events.items()})


def _first_differences(
    stored: Activity, recents: Sequence[Recent], affected: Mapping[str, Flags]
) -> Ints:
    """[users], the moment before which each one's events are the stored ones, and count alike."""
    since = np.full(len(stored.users), _NEVER)
    for name, events in stored.events.items():
        void = [in_hours(events, own.cleared[name]) for own in recents if name in own.cleared]
        changed = events.filter(np.any([affected[name], *void], axis=0))
        changed = pa.concat_tables([changed, *_added(stored, recents, name)])
        np.minimum.at(since, users := ints(changed["user"]), ints(changed["time"]))
        sizes = np.bincount(np.append(ints(events["user"]), users), minlength=len(since))
        since[sizes > recents[0].most_events] = _ALWAYS  # They may lose their oldest events.
    return since


def _context_starts(watches: pa.Table, since: Ints) -> Ints:
    """[users]. One watch more, since the first play that is kept may have resumed another."""
    users, starts = ints(watches["user"]), np.full(len(since), _ALWAYS)
    spare = np.bincount(users[~_is_from(watches, since)], minlength=len(since)) - CONTEXT - 1
    rows = users.searchsorted(np.arange(len(since))) + spare
    starts[spare > 0] = ints(watches["time"])[rows[spare > 0]]
    return starts


def _is_from(events: pa.Table, moments: Ints) -> Flags:
    return ints(events["time"]) >= moments[ints(events["user"])]


def _added(stored: Activity, recents: Sequence[Recent], name: str) -> list[pa.Table]:
    """The recent events of the stored users, with their numbers."""
    tables = [own.tables[name] for own in recents if name in own.tables]
    numbered = [with_users(own, stored.index.rows(own["user"]).astype(np.int32)) for own in tables]
    return [own.filter(ints(own["user"]) >= 0) for own in numbered]


def _has_pair_in(plays: pa.Table, others: pa.Table) -> Flags:
    """Whether each play's user and video are also those of one of the `others`."""
    videos = contiguous(others["video"]).unique()

    def pairs(own: pa.Table) -> Ints:
        return (ints(own["user"]) << 32) + ints(pc.index_in(own["video"], videos).fill_null(-1))

    return np.asarray(pc.is_in(pairs(plays), pa.array(pairs(others))))
