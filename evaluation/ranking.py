"""Judges scorers of the hold-out's impressions by the paper's weighted per-user loss."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Floats, flags, floats
from nextwatch.arrays.ids import id_hash, scramble
from nextwatch.arrays.threads import in_threads
from nextwatch.evaluation.bootstrap import Bootstrap
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.pair_metrics import misordered_pairs
from nextwatch.features.moments import Moments
from nextwatch.models.ranker.objectives.watch_time import WatchTime
from nextwatch.schemas.settings import ListSettings
from nextwatch.schemas.summary import Calibration, RankingQuality
from nextwatch.serving.sources.network import NetworkSource

RANKER = "ranker"
CANDIDATE_SCORE = "candidate score"
MEAN_WATCH_TIME = "video's mean watch time"
_IMPRESSIONS_AT_ONCE = 16_384
_CALIBRATION_BINS = 10

Scorer = Callable[[Moments], Floats]


def mean_watch_time(at: Moments) -> Floats:
    return np.nan_to_num(at.engagement.seconds_per_impression)


def candidate_scorer(network: NetworkSource) -> Scorer:
    """The candidate logit. A video that the network does not know comes last."""

    def score(at: Moments) -> Floats:
        logits = network.scores(at).logits(network.corpus.rows(at.rows["video"])[:, None])
        return np.nan_to_num(logits[:, 0], nan=float(np.finfo(np.float32).min))

    return score


def judge_ranking(holdout: Holdout, scorers: Mapping[str, Scorer]) -> RankingQuality | None:
    """`scorers` has the ranker under the name `RANKER`."""
    parts = list(in_threads(lambda at: _scored(at, scorers), holdout.impressions()))
    if not parts:
        return None
    rows = pa.concat_tables(parts)
    users = np.unique(rows["user"], return_inverse=True)[1]
    pages = np.unique(rows["page"], return_inverse=True)[1]
    clicked, seconds = flags(rows["clicked"]), np.nan_to_num(floats(rows["watch_time"]))

    lost, auc = {}, {}
    for name in scorers:
        misordered, pairs = misordered_pairs(pages, floats(rows[name]), clicked)
        lost[name] = np.bincount(users, misordered * seconds).astype(np.float64)
        misordered, all_pairs = misordered_pairs(np.zeros_like(pages), floats(rows[name]), clicked)
        auc[name] = 1 - misordered.sum() / max(all_pairs.sum(), 1)
    at_stake = np.bincount(users, pairs * seconds).astype(np.float64)
    if not at_stake.any():
        return None

    bootstrap, impressions = Bootstrap(len(at_stake)), holdout.store.config.impressions
    settings = holdout.store.config.require(ListSettings).ranker
    weights = WatchTime().weights({"clicked": clicked * 1.0, "watch_time": seconds}, settings)
    return RankingQuality(
        pairs=pairs.sum(),
        paired_by="page" if impressions and impressions.page else "user's day",
        losses={name: bootstrap.mean(own, at_stake) for name, own in lost.items()},
        leads={
            name: bootstrap.mean(own - lost[RANKER], at_stake)
            for name, own in lost.items()
            if name != RANKER
        },
        auc=auc,
        calibration=_calibration(floats(rows[RANKER]), *weights),
        weighting=settings.weighting,
    )


def _scored(at: Moments, scorers: Mapping[str, Scorer]) -> pa.Table:
    batches, users = list(at.batches(_IMPRESSIONS_AT_ONCE)), id_hash(at.user_ids)
    return pa.table(
        {
            "user": users,
            "page": scramble(users) ^ id_hash(at.rows["page"]),
            "clicked": at.rows["clicked"],
            "watch_time": at.rows["watch_time"],
            **{name: np.concatenate(list(map(score, batches))) for name, score in scorers.items()},
        }
    )


def _calibration(scores: Floats, positive: Floats, negative: Floats) -> list[Calibration]:
    """A score estimates the ratio of the two weights, so it is averaged by the second."""
    bins = np.array_split(np.argsort(scores), min(_CALIBRATION_BINS, len(scores)))
    return [
        Calibration(
            predicted=np.average(scores[own], weights=negative[own]),
            observed=positive[own].sum() / negative[own].sum(),
        )
        for own in bins
        if negative[own].any()
    ]
