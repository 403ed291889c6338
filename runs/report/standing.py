"""Where a run and its model stand, in a word or two."""

from typing import Literal, NamedTuple

from nextwatch.schemas.summary import MODEL, UNRANKED, Estimate, RetrievalQuality, RunSummary


class Standing(NamedTuple):
    words: str
    tone: Literal["good", "mixed", "bad", "plain"]


def of_run(run: RunSummary) -> Standing:
    if not run.verdict:
        return Standing("Examples only", "plain")
    if run.verdict.refusals:
        return Standing("Refused by the gate", "bad")
    if not run.live:
        return Standing("Built, but not made live", "mixed")
    if run.verdict.ranker_dropped:
        return Standing("Published without its ranker", "mixed")
    return Standing("Published", "good")


def of_lead(lead: Estimate) -> Standing:
    if lead.low > 0:
        return Standing("ahead", "good")
    if lead.high < 0:
        return Standing("behind", "bad")
    return Standing("within noise", "plain")


def best_baseline(quality: RetrievalQuality, metric: str) -> str:
    others = (name for name in quality.recommenders if name not in (MODEL, UNRANKED))
    return max(others, key=lambda name: quality.recommenders[name].metrics[metric].value)
