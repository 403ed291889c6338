"""What counts as clearly worse. Each rule leaves room for noise."""

from collections.abc import Iterator

from nextwatch.evaluation.lists import LEAD_METRIC, SECONDS
from nextwatch.evaluation.ranking import CANDIDATE_SCORE, RANKER
from nextwatch.schemas.summary import (
    FEWEST_USERS,
    MODEL,
    UNRANKED,
    BlendSummary,
    Evaluation,
    RankingQuality,
    RetrievalQuality,
)
from nextwatch.serving.sources.trending import Trending

FEWEST_PAIRS = 100
MARGIN = 0.1
"""How far behind, as a share of the other's figure, even the best case must be."""
HEAD_START_MARGIN = 0.5
LARGE_CATALOGUE = 200
SAME_LISTS = 0.95


def refusals(evaluation: Evaluation, has_blend: bool) -> list[str]:
    """Ranked lists may give up hits for watch time, so it is enough if the unranked ones pass."""
    if not (quality := evaluation.without_ranker or evaluation.retrieval):
        return []
    assert evaluation.retrieval
    reasons = list(lags(quality)) if any(lags(evaluation.retrieval)) else []
    # A blend gives everyone the popular videos only where nothing else predicts better.
    return reasons if has_blend else [*reasons, *sameness(quality)]


def lags(quality: RetrievalQuality, head_start: float = 0) -> Iterator[str]:
    """A reason for each recommender that the model is clearly behind.

    `head_start` is the share of the hold-out that the others trained on and the model did not.
    """
    margin = MARGIN + HEAD_START_MARGIN * head_start
    for name, lead in quality.leads.items() if _decides(quality) else ():
        own, other = (quality.recommenders[who].metrics for who in (MODEL, name))
        # Candidates are reordered later, so finding more of them makes up for their order.
        finds_more = own["HR@50"].value > other["HR@50"].value
        if lead.high < -margin * other[LEAD_METRIC].value and not finds_more:
            yield (
                f"it is clearly worse than {name}: {LEAD_METRIC} is {own[LEAD_METRIC].value:.3f} "
                f"against {other[LEAD_METRIC].value:.3f}, for {quality.users:,} users"
            )


def sameness(quality: RetrievalQuality) -> Iterator[str]:
    """Popularity is the yardstick: its lists differ only by what each user has watched."""
    own, popular = (quality.recommenders[who].overlap for who in (MODEL, Trending.name))
    can_tell = _decides(quality) and quality.videos >= LARGE_CATALOGUE
    if can_tell and own >= max(SAME_LISTS * popular, 0.5):
        yield (
            f"it gives everyone one list: two users share {own:.0%} of their top ten, "
            f"out of {quality.videos:,} videos"
        )


def ranker_lag(quality: RankingQuality) -> str | None:
    """Judged by watch time and not by hits, which would reward clickbait."""
    if quality.pairs < FEWEST_PAIRS or quality.leads[CANDIDATE_SCORE].high >= 0:
        return None
    return (
        f"its weighted per-user loss is {quality.losses[RANKER].value:.3f} against the "
        f"{CANDIDATE_SCORE}'s {quality.losses[CANDIDATE_SCORE].value:.3f}"
    )


def order_lag(quality: RetrievalQuality, blend: BlendSummary) -> str | None:
    """Whether the ranker makes the served lists clearly worse, in hits and in watch time alike."""
    if UNRANKED not in quality.leads_in_seconds or not (
        _decides(quality) and blend.logs_judge_pages
    ):
        return None
    if max(quality.leads[UNRANKED].high, quality.leads_in_seconds[UNRANKED].high) >= 0:
        return None
    own, other = (quality.recommenders[who].metrics[SECONDS].value for who in (MODEL, UNRANKED))
    return f"its top tens have fewer hits, and {own:.1f} s watched against {other:.1f} s without it"


def _decides(quality: RetrievalQuality) -> bool:
    return quality.users >= FEWEST_USERS and not quality.only_newcomers
