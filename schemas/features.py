"""The features of both networks.

The example schema, the TF-Transform step, the model input and the serving signature all follow
from these declarations. A new feature is one line here and one function in `features.signals`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from nextwatch.schemas.columns import ColumnType, attribute_name
from nextwatch.schemas.settings import CandidateFeatures, RankerFeatures
from nextwatch.schemas.tables import AttributeTable

NetworkName = Literal["candidate", "ranker"]

VIDEO_SPACE = "video"
SEARCH_SPACE = "search"
ATTRIBUTE_SPACE = "attribute"
"""Holds "feature=value" for all the categories that the config names. TF-Transform takes a second
for each vocabulary, and each table slows every training step."""
REQUEST_ROW = "request"
"""The ranker's serving input that says which request each video belongs to."""


class Kind(Enum):
    ID = auto()
    """One id, embedded. Missing is the empty text."""
    BAG = auto()
    """Ids in no order, embedded and averaged."""
    SEQUENCE = auto()
    """Ids from oldest to newest, embedded and summed in stretches."""
    NUMBER = auto()
    """A float, normalised. Missing is NaN."""

    @property
    def is_list(self) -> bool:
        return self in (Kind.BAG, Kind.SEQUENCE)


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    space: str | None = None
    """Features of one id space share a vocabulary and a table."""
    per_video: bool = False
    """Whether it differs between the videos of one request."""
    optional: bool = False
    """Whether a request may leave it out, which training then prepares for."""
    logged: bool = False
    """Whether it is a column of the logs. Any other is computed, or is given with the moment."""
    width: int | None = None
    """How many of its table's columns it uses, if not all. Set once the vocabulary is known."""
    stretches: tuple[int, ...] = (0,)
    """For a sequence, how far back each run of ids that are summed starts. Set by the model."""

    @property
    def token_prefix(self) -> str:
        """What goes before a value in its space's vocabulary."""
        return f"{self.name}=" if self.space == ATTRIBUTE_SPACE else ""


@dataclass(frozen=True)
class ExampleSpec:
    """What one network's examples hold."""

    targets: tuple[Feature, ...]
    """What only training needs: the label, the weight and whose example it is."""
    features: tuple[Feature, ...]
    """What the network may see."""

    @property
    def fields(self) -> list[Feature]:
        return list({field.name: field for field in (*self.targets, *self.features)}.values())

    @property
    def spaces(self) -> dict[str, list[Feature]]:
        """The fields of each id space."""
        spaces: dict[str, list[Feature]] = {}
        for field in self.fields:
            if field.space:
                spaces.setdefault(field.space, []).append(field)
        return spaces

    @property
    def counted(self) -> list[Feature]:
        """The fields that the vocabularies are made from.

        Of the videos that is the label or the impression's: histories repeat each watch many times.
        """
        return [
            field
            for space, fields in self.spaces.items()
            for field in (fields[:1] if space == VIDEO_SPACE else fields)
        ]

    @property
    def numbers(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind is Kind.NUMBER]


USER = Feature("user", Kind.ID)
LABEL = Feature("label", Kind.ID, VIDEO_SPACE)
EXAMPLE_AGE = Feature("example_age", Kind.NUMBER)


def candidate_examples(config: CandidateFeatures) -> ExampleSpec:
    targets = (USER, LABEL, Feature("weight", Kind.NUMBER), EXAMPLE_AGE)
    return ExampleSpec(targets, tuple(_candidate_features(config)))


def ranker_examples(config: RankerFeatures) -> ExampleSpec:
    outcome = (Feature("clicked", Kind.NUMBER), Feature("watch_time", Kind.NUMBER))
    targets = (USER, Feature("page", Kind.ID), *outcome, EXAMPLE_AGE)
    return ExampleSpec(targets, tuple(_ranker_features(config)))


def match_name(user_column: str) -> str:
    return attribute_name("match", user_column)


def _candidate_features(config: CandidateFeatures) -> Iterator[Feature]:
    yield Feature("history", Kind.SEQUENCE, VIDEO_SPACE)
    if config.searches:
        yield Feature("searches", Kind.BAG, SEARCH_SPACE)
    if config.examples.example_age:
        yield EXAMPLE_AGE
    yield from _attributes(config.users, optional=True)
    yield from _attributes(config.watches, optional=True)


def _ranker_features(config: RankerFeatures) -> Iterator[Feature]:
    videos, impressions = config.videos, config.impressions
    yield Feature("video", Kind.ID, VIDEO_SPACE, per_video=True)
    yield Feature("last_watched", Kind.ID, VIDEO_SPACE)
    yield Feature("recently_watched", Kind.BAG, VIDEO_SPACE)
    yield Feature("user_click_rate", Kind.NUMBER)
    yield Feature("user_seconds_per_impression", Kind.NUMBER)
    yield from _video_numbers("times_shown", "days_since_shown")
    yield from _video_numbers("video_exposure", "video_click_rate", "video_seconds_per_impression")
    if videos and videos.channel:
        yield Feature("channel", Kind.ID, "channel", per_video=True)
        yield from _video_numbers("channel_watches")
        if config.watches.watch_time:
            yield from _video_numbers("channel_seconds")
    if videos and videos.topics:
        yield Feature("topics", Kind.BAG, "topic", per_video=True)
        yield from _video_numbers("topic_watches", "days_since_topic")
    if videos and videos.uploaded:
        yield from _video_numbers("video_age")
    if videos and videos.duration:
        yield from _video_numbers("video_seconds")
    if impressions and impressions.seed_video:
        yield Feature("seed_video", Kind.ID, VIDEO_SPACE, optional=True, logged=True)
    if impressions and impressions.source:
        yield Feature("source", Kind.ID, "source", per_video=True, optional=True, logged=True)
    if impressions and impressions.score:
        yield Feature("score", Kind.NUMBER, per_video=True, optional=True, logged=True)
    yield from _video_numbers(*map(match_name, config.ranker.matches))
    yield from _attributes(videos, per_video=True)
    yield from _attributes(config.users, optional=True)
    yield from _attributes(impressions, optional=True)


def _video_numbers(*names: str) -> Iterator[Feature]:
    return (Feature(name, Kind.NUMBER, per_video=True) for name in names)


def _attributes(
    table: AttributeTable | None, *, per_video: bool = False, optional: bool = False
) -> Iterator[Feature]:
    kinds = {ColumnType.TEXT: Kind.ID, ColumnType.LIST: Kind.BAG, ColumnType.NUMBER: Kind.NUMBER}
    for column in table.attributes if table else ():
        space = None if column.type is ColumnType.NUMBER else ATTRIBUTE_SPACE
        yield Feature(column.name, kinds[column.type], space, per_video, optional, logged=True)
