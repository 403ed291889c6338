"""How good each user's list is."""

from typing import Any

import numpy as np

from nextwatch.arrays.columns import Flags, Floats, Hashes, Ints

DEPTHS = (10, 50, 200)


def list_metrics(is_next: Flags, is_watched: Flags, watched: Ints) -> dict[str, Floats]:
    """Each metric at each depth, [users].

    Args:
        is_next: [users, depth], where the list holds the user's first watch of the hold-out.
        is_watched: [users, depth], where it holds any video that they watched in the hold-out.
        watched: [users], how many videos that is, known to the model or not.
    """
    ranks = np.arange(1, is_watched.shape[1] + 1)
    gains = 1 / np.log2(ranks + 1)
    precision_at_hits = is_watched * is_watched.cumsum(axis=1) / ranks
    metrics: dict[str, Any] = {}
    for depth in DEPTHS:
        hits, possible = is_watched[:, :depth], np.minimum(watched, depth)
        metrics |= {
            f"HR@{depth}": is_next[:, :depth].any(axis=1).astype(np.float64),
            f"precision@{depth}": hits.sum(axis=1) / depth,
            f"recall@{depth}": hits.sum(axis=1) / watched,
            f"NDCG@{depth}": hits @ gains[:depth] / gains.cumsum()[possible - 1],
            f"MAP@{depth}": precision_at_hits[:, :depth].sum(axis=1) / watched,
        }
    return metrics


def overlap(videos: Hashes, users: int) -> float:
    """The share of a list that two users have in common, on average. `videos` are all lists'."""
    if users < 2 or not len(videos):
        return 0.0
    counts = np.unique(videos, return_counts=True)[1].astype(np.float64)
    return float(np.sum(counts * (counts - 1)) / (len(videos) * (users - 1)))
