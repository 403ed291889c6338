"""Counts which videos the same people watch close together.

What a watch adds depends only on the `WIDE` before it, so new watches can be added to the counts
without counting the old ones again.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from nextwatch.arrays.columns import Floats, Ids, Ints, contiguous, ints, offsets
from nextwatch.arrays.threads import in_threads
from nextwatch.models.compiled import kernel, prefetch
from nextwatch.serving.sources.strongest import strongest
from nextwatch.serving.sources.watch_log import CONTEXT, Change, WatchLog

NEAR, WIDE = 10, CONTEXT
"""Up to how many watches apart two videos count as following each other, and as sharing a user."""
KINDS = ("after", "before", "shared")
NEIGHBOURS, MOST_LINKS = 300, 20_000_000
_TOTALS = ("watches", "weight", "near", "wide")
"""Of a video's watches: their number and weight, and what their pairs with earlier ones add."""
_NO_COUNTS = pa.schema(
    dict.fromkeys(_TOTALS, pa.float64())
    | {"others": pa.list_(pa.int32()), "pairs": pa.list_(pa.float32())}
).empty_table()
_SHRINKAGE = 3
_BLOCKS = 32
_LOOK_AHEAD = 8
_ROUNDING = 1e-3
"""Less than any pair adds, and more than is left where one was taken away again."""
_MET = len(KINDS)


class _Watches(NamedTuple):
    rows: Ints
    """By user and then by time, like `weights`."""
    weights: Floats
    """Below zero for a watch that is taken back, and zero for one that was counted before."""
    user_starts: Ints
    video_starts: Ints
    users: Ints
    """By video, like `places`."""
    places: Ints
    """In `rows`."""


def sequences(log: WatchLog, unchanged: Ints | None = None, sign: int = 1) -> pa.Table:
    """Each user's videos in order, which take far less room than their pairs would.

    Of the first `unchanged` [users] watches, only those that pair with later ones are kept.
    """
    lengths = np.bincount(log.users, minlength=0 if unchanged is None else len(unchanged))
    unchanged = np.zeros_like(lengths) if unchanged is None else unchanged
    skipped = np.where(unchanged < lengths, (unchanged - WIDE).clip(min=0), lengths)
    rows = log.rows[log.places >= skipped[log.users]].astype(np.int32)
    lists = pa.ListArray.from_arrays(offsets(lengths - skipped), rows)
    signs = np.full(len(lengths), sign)
    return pa.table({"rows": lists, "unchanged": unchanged - skipped, "sign": signs})


def changed_sequences(change: Change) -> pa.Table:
    """With the `user` of each, so that a user can be forgotten."""
    both = pa.concat_tables(
        sequences(log, change.unchanged, sign).append_column("user", change.ids)
        for log, sign in ((change.before, -1), (change.after, 1))
    )
    return both.filter(ints(contiguous(both["rows"]).value_lengths()) > 0)


def neighbours(sequences: pa.Table, videos: int, earlier: pa.Table = _NO_COUNTS) -> pa.Table:
    """A row for each video: its totals, its strongest links, and their `pairs` of each kind."""
    lists, totals = contiguous(sequences["rows"]), _totals(earlier, videos)
    rows, starts = lists.values.to_numpy(), lists.offsets.to_numpy()
    unchanged, signs = (np.array(sequences[name]) for name in ("unchanged", "sign"))
    weights = _weigh(rows, starts, unchanged, signs, totals)
    places = np.arange(len(rows), dtype=np.int32)
    by_video = sparse.csr_array((places, rows, starts), (len(lists), videos)).tocsc()
    del places
    watches = _Watches(rows, weights, starts, by_video.indptr, by_video.indices, by_video.data)
    known, scales, room = _counted(earlier, videos), _scales(totals), _room(totals[:, 0])

    def links(block: Ids) -> pa.Table:
        lengths, others, pairs = _links(watches, known, block, room, *scales)
        ends = offsets(lengths.astype(np.int64))
        lists = [(ends, others), (ends * len(KINDS), pairs.ravel())]
        columns = [*totals[block].T, *(pa.ListArray.from_arrays(*own) for own in lists)]
        return pa.table(columns, schema=_NO_COUNTS.schema)

    work = by_video.indptr * float(WIDE) + known[0]
    edges = work.searchsorted(np.linspace(0, work[-1], _BLOCKS + 1)[1:-1])
    return pa.concat_tables(in_threads(links, np.split(np.arange(videos, dtype=np.int32), edges)))


def scaled(counts: pa.Table) -> tuple[Ints, Ids, Floats]:
    """Where each video's links start, where they lead, and their strengths [links, kinds].

    Popularity is partly divided out.
    """
    starts, others, pairs = _counted(counts, len(counts))
    own, other = _scales(_totals(counts, len(counts)))
    strengths = own.repeat(np.diff(starts), axis=0)
    strengths *= pairs
    strengths *= other.take(others, axis=0)
    return starts, np.array(others), strengths


def _counted(counts: pa.Table, videos: int) -> tuple[Ints, Ids, Floats]:
    others, pairs = contiguous(counts["others"]), contiguous(counts["pairs"]).flatten().to_numpy()
    starts = offsets(np.pad(ints(others.value_lengths()), (0, videos - len(counts))))
    return starts, others.flatten().to_numpy(), pairs.reshape(-1, len(KINDS))


def _totals(counts: pa.Table, videos: int) -> Floats:
    totals = np.column_stack([counts[name] for name in _TOTALS])
    return np.pad(totals, ((0, videos - len(counts)), (0, 0)))


def _scales(totals: Floats) -> tuple[Floats, Floats]:
    """[videos, kinds] for each end of a link. The kinds then weigh about the same in all."""
    watches, weight, near, wide = totals.sum(axis=0).clip(min=1e-9)
    sizes = totals[:, [0, 0, 1]] * [1, 1, watches / weight] + _SHRINKAGE
    own = sizes**-0.5 * [1, 1, near / wide]
    return own.astype(np.float32, order="C"), (sizes**-0.25).astype(np.float32, order="C")


def _room(watches: Floats) -> Ints:
    """How many links each video keeps. In a large catalogue, the seldom watched keep fewer."""
    per_root = float(NEIGHBOURS)
    while (room := (per_root * watches**0.5).clip(max=NEIGHBOURS).astype("i4")).sum() > MOST_LINKS:
        per_root *= 0.9
    return room


@kernel
def _weigh(rows: Ints, user_starts: Ints, unchanged: Ints, signs: Ints, totals: Floats) -> Floats:
    """Adds to `totals`. A watch with many before it weighs less, since it makes many pairs."""
    weights, near = np.zeros(len(rows), np.float32), np.zeros(NEAR + 1)
    for gap in range(1, NEAR + 1):
        near[gap] = near[gap - 1] + 1 / gap
    for user, sign in enumerate(signs):
        start = user_starts[user]
        for place in range(unchanged[user], user_starts[user + 1] - start):
            weights[start + place] = weight = sign * (min(place, WIDE) + 1) ** -0.5
            own = totals[rows[start + place]]
            own[0] += sign
            own[1] += weight
            own[2] += sign * near[min(place, NEAR)]
            own[3] += 2 * weight * min(place, WIDE)
    return weights


@kernel
def _links(
    watches: _Watches,
    known: tuple[Ints, Ids, Floats],
    videos: Ids,
    room: Ints,
    own: Floats,
    other: Floats,
) -> tuple[Ids, Ids, Floats]:
    """How many links each of `videos` keeps, where they lead, and their pairs of each kind."""
    known_starts, known_others, known_pairs = known
    most, kept = room[videos].sum(), 0
    lengths, others = np.zeros(len(videos), np.int32), np.empty(most, np.int32)
    kept_pairs = np.empty((most, len(KINDS)), np.float32)
    pairs = np.zeros((len(room), _MET + 1))
    met, strengths = np.empty(len(room) + 1, np.int32), np.empty(len(room), np.float32)
    for number, video in enumerate(videos):
        count = linked = 0
        for link in range(known_starts[video], known_starts[video + 1]):
            met[count] = row = known_others[link]
            count, pairs[row, _MET] = count + 1, 1
            for kind in range(len(KINDS)):
                pairs[row, kind] = known_pairs[link, kind]
        for row in met[: _count_pairs(watches, video, pairs, met, count)]:
            strength = pairs[row, _MET] = 0.0
            for kind in range(len(KINDS)):
                pairs[row, kind] *= pairs[row, kind] > _ROUNDING
                strength += pairs[row, kind] * own[video, kind] * other[row, kind]
            met[linked], strengths[linked] = row, strength
            linked += strength > 0
        if linked <= room[video]:
            lengths[number], others[kept : kept + linked] = linked, met[:linked]
        else:
            lengths[number] = strongest(met[:linked], strengths, others[kept : kept + room[video]])
        for link in range(kept, kept + lengths[number]):
            for kind in range(len(KINDS)):
                kept_pairs[link, kind] = pairs[others[link], kind]
        kept += lengths[number]
        for row in met[:linked]:
            pairs[row] = 0
    return lengths, others[:kept], kept_pairs[:kept]


@kernel
def _count_pairs(watches: _Watches, video: int, pairs: Floats, met: Ids, count: int) -> int:
    """Adds to `pairs`, and lists the other videos in `met` after `count`. Returns how far."""
    rows, weights, user_starts, video_starts, users, places = watches
    row_column, weight_column = rows.reshape(-1, 1), weights.reshape(-1, 1)
    for watch in range(video_starts[video], video_starts[video + 1]):
        coming = places[min(watch + _LOOK_AHEAD, len(places) - 1)]
        prefetch(row_column, coming, 0)
        prefetch(weight_column, coming, 0)
        place, start, stop = places[watch], user_starts[users[watch]], user_starts[users[watch] + 1]
        for near in range(max(start, place - WIDE), min(stop, place + WIDE + 1)):
            row, weight = rows[near], weights[max(near, place)]
            if row != video and weight:
                met[count] = row
                count += pairs[row, _MET] == 0  # A branch here could not be predicted.
                pairs[row, _MET] = 1
                pairs[row, 2] += weight
                gap = abs(near - place)
                if gap <= NEAR:
                    pairs[row, 0 if near > place else 1] += (1 if weight > 0 else -1) / gap
    return count
