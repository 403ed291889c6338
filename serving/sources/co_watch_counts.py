"""Counts which videos the same people watch close together."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from nextwatch.arrays.columns import Floats, Ids, Ints, contiguous
from nextwatch.arrays.threads import in_threads
from nextwatch.models.compiled import kernel, prefetch
from nextwatch.serving.sources.source import WatchLog
from nextwatch.serving.sources.strongest import strongest

NEAR, WIDE = 10, 50
"""Up to how many watches apart two videos count as following each other, and as sharing a user."""
KINDS = ("after", "before", "shared")
NEIGHBOURS, MOST_LINKS = 300, 20_000_000
_SHRINKAGE = 3
_BLOCKS = 32
_LOOK_AHEAD = 8


class _Watches(NamedTuple):
    rows: Ints
    """By user and then by time."""
    user_starts: Ints
    video_starts: Ints
    users: Ints
    """By video, like `places`."""
    places: Ints
    """In `rows`."""


def sequences(log: WatchLog) -> pa.Table:
    """Each user's videos in order, which take far less room than their pairs would."""
    starts = np.flatnonzero(np.diff(log.users, prepend=-1, append=-1))
    return pa.table({"rows": pa.ListArray.from_arrays(starts, log.rows.astype(np.int32))})


def neighbours(sequences: pa.Table, videos: int) -> pa.Table:
    """Each video's strongest links, in order of `row`, with popularity partly divided out."""
    lists = contiguous(sequences["rows"])
    rows, starts = lists.values.to_numpy(), lists.offsets.to_numpy()
    places = np.arange(len(rows), dtype=np.int32)
    by_video = sparse.csr_array((places, rows, starts), (len(lists), videos)).tocsc()
    del places
    watches = _Watches(rows, starts, by_video.indptr, by_video.indices, by_video.data)
    counts = np.diff(by_video.indptr)
    own, other = _scales(watches, counts)
    room = _room(counts)

    def links(block: Ids) -> pa.Table:
        lengths, others, kinds = _links(watches, block, room, own, other)
        columns = [block.repeat(lengths), others, *map(np.ascontiguousarray, kinds.T)]
        return pa.table(columns, ["row", "other", *KINDS])

    edges = by_video.indptr.searchsorted(np.linspace(0, len(rows), _BLOCKS + 1)[1:-1])
    return pa.concat_tables(in_threads(links, np.split(np.arange(videos, dtype=np.int32), edges)))


def _scales(watches: _Watches, counts: Ints) -> tuple[Floats, Floats]:
    """[videos, kinds] for each end of a link. Each kind's links then add up to all the watches."""
    lengths = np.diff(watches.user_starts)
    weights = (lengths**-0.5).astype(np.float32).repeat(lengths)
    shared = sparse.csr_array((weights, watches.rows, watches.user_starts))
    shared.resize(len(lengths), len(counts))
    totals = np.column_stack([counts, counts, shared.sum(axis=0)])
    totals = totals + _SHRINKAGE * totals.sum(axis=0) / counts.sum()
    own, other = (totals**-0.5).astype(np.float32), (totals**-0.25).astype(np.float32)
    sums = _sums(watches.rows, watches.user_starts, own, other)
    return (own * counts.sum() / sums.clip(min=1e-9)).astype(np.float32), other


def _room(counts: Ints) -> Ints:
    """How many links each video keeps. In a large catalogue, the seldom watched keep fewer."""
    per_root = float(NEIGHBOURS)
    while (room := (per_root * counts**0.5).clip(max=NEIGHBOURS).astype("i4")).sum() > MOST_LINKS:
        per_root *= 0.9
    return room


@kernel
def _sums(rows: Ints, user_starts: Ints, own: Floats, other: Floats) -> Floats:
    """Of each kind's links, with those that will not be kept."""
    after = before = shared = 0.0
    for user in range(len(user_starts) - 1):
        start, stop = user_starts[user], user_starts[user + 1]
        weight = (stop - start) ** -0.5
        for place in range(start, stop):
            first = rows[place]
            for gap in range(1, min(WIDE + 1, stop - place)):
                then = rows[place + gap]
                if then != first:
                    both_ways = own[first, 2] * other[then, 2] + own[then, 2] * other[first, 2]
                    shared += both_ways * weight
                    if gap <= NEAR:
                        after += own[first, 0] * other[then, 0] / gap
                        before += own[then, 1] * other[first, 1] / gap
    return np.array([after, before, shared])


@kernel
def _links(
    watches: _Watches, videos: Ids, room: Ints, own: Floats, other: Floats
) -> tuple[Ids, Ids, Floats]:
    """How many links each of `videos` keeps, where they lead, and their strengths of each kind."""
    most, kept = room[videos].sum(), 0
    lengths, others = np.zeros(len(videos), np.int32), np.empty(most, np.int32)
    kinds = np.empty((most, len(KINDS)), np.float32)
    pairs = np.zeros((len(room), len(KINDS)))
    met, strengths = np.empty(len(room) + 1, np.int32), np.empty(len(room), np.float32)
    for number, video in enumerate(videos):
        count = _count_pairs(watches, video, pairs, met)
        for place, row in enumerate(met[:count]):
            for kind in range(len(KINDS)):
                pairs[row, kind] *= own[video, kind] * other[row, kind]
            strengths[place] = pairs[row, 0] + pairs[row, 1] + pairs[row, 2]
        lengths[number] = strongest(met[:count], strengths, others[kept : kept + room[video]])
        for link in range(kept, kept + lengths[number]):
            for kind in range(len(KINDS)):
                kinds[link, kind] = pairs[others[link], kind]
        kept += lengths[number]
        for row in met[:count]:
            pairs[row] = 0
    return lengths, others[:kept], kinds[:kept]


@kernel
def _count_pairs(watches: _Watches, video: int, pairs: Floats, met: Ids) -> int:
    """Adds to `pairs` [videos, kinds], and lists the other videos in `met`. Returns how many."""
    rows, user_starts, video_starts, users, places = watches
    column, count = rows.reshape(-1, 1), 0
    for watch in range(video_starts[video], video_starts[video + 1]):
        prefetch(column, places[min(watch + _LOOK_AHEAD, len(places) - 1)], 0)
        place, start, stop = places[watch], user_starts[users[watch]], user_starts[users[watch] + 1]
        weight = (stop - start) ** -0.5
        for near in range(max(start, place - WIDE), min(stop, place + WIDE + 1)):
            row = rows[near]
            if row != video:
                met[count] = row
                count += pairs[row, 2] == 0  # A branch here could not be predicted.
                pairs[row, 2] += weight
                gap = abs(near - place)
                if gap <= NEAR:
                    pairs[row, 0 if near > place else 1] += 1 / gap
    return count
