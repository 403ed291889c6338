"""What a ranked list's score is, for each `ranker.weighting`."""

from typing import Literal, NamedTuple

Weighting = Literal["watch-time", "odds", "equal"]


class ScoreUnit(NamedTuple):
    heading: str
    """For a narrow column."""
    name: str


SCORE_UNITS: dict[Weighting, ScoreUnit] = {
    "watch-time": ScoreUnit("expected s", "seconds per impression"),
    "odds": ScoreUnit("watch odds", "seconds per unclicked impression"),
    "equal": ScoreUnit("click odds", "clicks per unclicked impression"),
}
