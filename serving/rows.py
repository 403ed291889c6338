"""What a list is made of, in Python, in files and over HTTP."""

import pyarrow as pa
from typing_extensions import TypedDict  # Before Python 3.12, pydantic refuses the usual one.


class Recommendation(TypedDict):
    user: str | None
    rank: int
    """From 1."""
    video: str
    title: str | None
    score: float
    """The candidate score, unless the list is ranked. Then it follows `ranker.weighting`:
    for `watch-time` the expected seconds watched, for `odds` those over the chance of no click,
    and for `equal` the odds of a click."""
    candidate_score: float | None
    """How likely the video is to be watched next, as a logit, or the score that the caller gave."""
    source: str
    """Which source nominated it."""
    because: str | None
    """The watched video that speaks most for it, if any does."""
    version: str


ROW_SCHEMA = pa.schema(
    dict.fromkeys(Recommendation.__annotations__, pa.string())
    | {"rank": pa.int64(), "score": pa.float32(), "candidate_score": pa.float32()}
)
CANDIDATE_SCHEMA = pa.schema(
    dict.fromkeys(("moment", "row"), pa.int64())
    | dict.fromkeys(("video", "source"), pa.string())
    | dict.fromkeys(("logit", "candidate_score", "score"), pa.float32())
)
"""Inside the funnel. `row` is that of the corpus, and `logit` differs from `candidate_score` only
for a caller's own candidates."""
