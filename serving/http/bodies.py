"""What requests and answers hold, and how large a request may be."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StrictBool, StrictInt

from nextwatch.serving.rows import Recommendation

MOST_BYTES = 2 << 20
MOST_K = 1_000
MOST_EVENTS = 10_000
MOST_LISTED = 50_000
MOST_CANDIDATES = 2_000
MOST_VALUES = 1_000
MOST_CHARACTERS = 1_000

Text = Annotated[str, Field(max_length=MOST_CHARACTERS)]
Id = Text | StrictInt
Value = Text | StrictBool | StrictInt | FiniteFloat
Values = Value | Annotated[list[Value], Field(max_length=MOST_VALUES)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Range(Body):
    """Both ends are included. A time is ISO 8601, and a duration is in seconds."""

    min: FiniteFloat | Text | None = None
    max: FiniteFloat | Text | None = None


class OtherCandidate(Body):
    video: Id
    source: Text | None = None
    score: FiniteFloat | None = None


class ListRequest(Body):
    k: int = Field(10, ge=1, le=MOST_K)
    allow: list[Id] | None = Field(None, max_length=MOST_LISTED)
    """The only videos that may be given."""
    block: list[Id] = Field([], max_length=MOST_LISTED)
    where: dict[Text, Values | Range] = Field({}, max_length=MOST_VALUES)
    """By the catalogue's column names."""


class RecommendRequest(ListRequest):
    user: Id | None = None
    history: list[Id] = Field([], max_length=MOST_EVENTS)
    """Videos watched since the bundle's data ends, oldest first."""
    searches: list[Text] = Field([], max_length=MOST_VALUES)
    impressions: list[Id] = Field([], max_length=MOST_EVENTS)
    attributes: dict[Text, Values | None] = Field({}, max_length=MOST_VALUES)
    context: dict[Text, Values | None] = Field({}, max_length=MOST_VALUES)
    seed_video: Id | None = None
    time: Text | None = None
    """ISO 8601. By default, the end of the bundle's data."""
    rank: bool = True
    candidates: list[Id | OtherCandidate] = Field([], max_length=MOST_CANDIDATES)
    """Videos from other sources, to be ranked with ours."""


class SimilarRequest(ListRequest):
    video: Id


class Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    version: str
    recommendations: list[Recommendation]


class Health(BaseModel):
    status: Literal["ok", "stale"]
    """`stale` while a newer bundle is published that cannot be loaded. The log says why."""
    version: str
    as_of: datetime


class Refusal(BaseModel):
    detail: str
