"""The part of the config that says where the logs are and what their columns mean."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

import pyarrow as pa
from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from nextwatch.schemas.columns import Column, ColumnType, arrow_schema, attribute_name, words_in
from nextwatch.schemas.section import Duration, Section, as_list
from nextwatch.schemas.time import DurationUnit, TimeUnit
from nextwatch.storage.files import to_path

Names = Annotated[list[str], BeforeValidator(as_list)]
Values = Annotated[list[bool | int | float | str], BeforeValidator(as_list)]

_UNIT_WORDS = {
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "usecs?|micros|microseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins|minutes?",
    "h": "hours?",
}


def unit_in_name(column: str | None) -> str | None:
    """The unit that a name such as "play_ms" or "secondsWatched" states."""
    units = [
        unit
        for unit, spellings in _UNIT_WORDS.items()
        if any(re.fullmatch(spellings, word) for word in words_in(column or ""))
    ]
    return units[0] if len(units) == 1 else None


class Table(Section):
    """Files with the same columns."""

    path: Names = Field(min_length=1)
    """A file, a folder, a glob or a list of them, local or in object storage: Parquet, CSV or
    JSON Lines, gzipped or not."""
    where: dict[str, Values] = {}
    """Keeps the rows in which each named column has the value, or one of a list of values."""
    delimiter: str | None = Field(None, min_length=1)
    """What separates the fields of a text file. Detected when left out."""
    columns: list[str] | None = None
    """The names of the columns, for a text file without a header."""
    encoding: str = "utf-8"
    """The encoding of a text file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers that are text. May be left out where the values show it."""

    @field_validator("encoding")
    @classmethod
    def _require_known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
        return encoding

    @field_validator("path")
    @classmethod
    def _start_at_config(cls, paths: list[str], info: ValidationInfo) -> list[str]:
        # A bundle's config is read again where its logs, and their file system, may be absent.
        return [str(to_path(p, info.context["folder"])) for p in paths] if info.context else paths

    @model_validator(mode="after")
    def _refuse_repeats(self) -> Self:
        names = [column.name for column in self.wanted]
        if repeated := [column for column in self.wanted if names.count(column.name) > 1]:
            raise ValueError(f"the column {repeated[0].source!r} is listed twice")
        return self

    @property
    def wanted(self) -> list[Column]:
        """The columns to read."""
        return []

    @property
    def arrow_schema(self) -> pa.Schema:
        return arrow_schema(self.wanted)

    @property
    def read(self) -> list[Column]:
        """Those, and any that only Ingest needs."""
        return self.wanted

    def _column(self, key: str, type: ColumnType, **details: Any) -> list[Column]:
        """The column that `key` names, if it is set."""
        source = getattr(self, key)
        return [Column(details.pop("name", key), source, key, type, **details)] if source else []


class AttributeTable(Table):
    """A table that can carry any further columns of the user's choice."""

    owner: ClassVar[str]
    categorical: Names = []
    """Columns with one category each, which are embedded."""
    multi_valued: Names = []
    """Columns with a list of categories each, which are embedded and averaged."""
    numeric: Names = []
    """Columns of numbers, which are normalised."""
    list_separator: str | None = Field(None, min_length=1)
    """What separates a list that is stored as text. Any of `|`, `,` and `;` when left out."""

    @property
    def attributes(self) -> list[Column]:
        return [
            *self._attributes("categorical", ColumnType.TEXT),
            *self._attributes("multi_valued", ColumnType.LIST),
            *self._attributes("numeric", ColumnType.NUMBER),
        ]

    def _attributes(self, key: str, type: ColumnType) -> list[Column]:
        return [
            Column(attribute_name(self.owner, source), source, key, type)
            for source in getattr(self, key)
        ]


class EventTable(Table):
    """Things that users did."""

    user: str
    """The column with the user's id."""
    time: str
    """The column with the event's time: a timestamp, date text, or a number in `time_unit`."""
    time_unit: TimeUnit | None = None
    """The unit of times that are numbers. May be left out where only one gives likely dates."""
    time_format: str | None = None
    """How times are written, such as `%d/%m/%Y %H:%M`. Needed only where that is ambiguous."""

    @property
    def wanted(self) -> list[Column]:
        return [
            *self._column("user", ColumnType.TEXT, required=True),
            *self._column("time", ColumnType.TIME, required=True, unit=self.time_unit),
        ]


class VideoEventTable(EventTable, AttributeTable):
    """Things that users did with a video."""

    owner = "context"
    video: str
    """The column with the video's id."""
    watch_time: str | None = None
    """The column with how long the video played."""
    watch_time_unit: DurationUnit | None = None
    """Its unit. May be left out where the column's name states it, as `play_ms` does."""
    context: Names = []
    """Categories that a request knows, such as the device. The same as `categorical`."""

    @model_validator(mode="after")
    def _require_unit(self) -> Self:
        if self.watch_time and not (self.watch_time_unit or unit_in_name(self.watch_time)):
            raise ValueError(f"set watch_time_unit (s, ms, ...) for {self.watch_time!r}")
        return self

    @property
    def attributes(self) -> list[Column]:
        return [*self._attributes("context", ColumnType.TEXT), *super().attributes]

    @property
    def wanted(self) -> list[Column]:
        unit = self.watch_time_unit or unit_in_name(self.watch_time)
        return [
            *super().wanted,
            *self._column("video", ColumnType.TEXT, required=True),
            *self._column("watch_time", ColumnType.DURATION, unit=unit),
            *self.attributes,
        ]


class Watches(VideoEventTable):
    """Every play of a video, wherever it started."""

    min_seconds: float | None = Field(None, gt=0)
    """A play counts as a watch from this many seconds."""
    min_share: float | None = Field(None, gt=0, le=1)
    """A play counts as a watch from this share of the video. With both set, either will do."""
    resume_within: Duration = "6h"
    """The same video again, next and within this time, continues the earlier watch."""

    @model_validator(mode="after")
    def _require_watch_time(self) -> Self:
        if (self.min_seconds or self.min_share) and not self.watch_time:
            raise ValueError("min_seconds and min_share need a watch_time column")
        return self

    @property
    def bare(self) -> Self:
        """With only the columns that tell who watched what."""
        unread = dict.fromkeys(("context", "categorical", "multi_valued", "numeric"), ())
        is_timed = self.min_seconds or self.min_share
        return self.model_copy(update=unread if is_timed else unread | {"watch_time": None})


class Impressions(VideoEventTable):
    """Videos that were shown to a user, clicked or not."""

    clicked: str | None = None
    """The column that says whether it was clicked. Otherwise a click is some watch time."""
    page: str | None = None
    """The column with the id of the page that showed it."""
    source: str | None = None
    """The column with the source that nominated it."""
    score: str | None = None
    """The column with that source's score, as logged at the time."""
    seed_video: str | None = None
    """The column with the video beside which it was shown."""
    attribution_window: Duration = "30m"
    """Without a `watch_time` column, plays this soon after an impression belong to it."""

    @property
    def wanted(self) -> list[Column]:
        return [
            *super().wanted,
            *self._column("clicked", ColumnType.FLAG, required=True),
            *self._column("page", ColumnType.TEXT),
            *self._column("source", ColumnType.TEXT),
            *self._column("score", ColumnType.NUMBER),
            *self._column("seed_video", ColumnType.TEXT),
        ]


class Searches(EventTable):
    """What users searched for."""

    query: str
    """The column with the text of the search."""

    @property
    def wanted(self) -> list[Column]:
        return [*super().wanted, *self._column("query", ColumnType.TEXT)]


class DescriptionTable(AttributeTable):
    """A row for each user or video. Of several rows for one id, the latest holds."""

    id: str
    """The column with the id."""
    updated: str | None = None
    """The column with the time of each row, where one file has several rows for an id."""
    time_unit: TimeUnit | None = None
    """The unit of times that are numbers."""
    time_format: str | None = None
    """How times are written, such as `%d/%m/%Y`. Needed only where that is ambiguous."""
    partial: bool | Literal["auto"] = "auto"
    """`true` for a table that lists only some: an id is then never gone for being absent.
    `false` vouches that the newest files list all there are."""
    must_pass: Literal["all", "any"] = "all"
    """Which of an id's latest rows must pass `where`. `any` suits a row for each country."""

    @property
    def key(self) -> list[Column]:
        """Whose row it is, and of when."""
        return [
            *self._column("id", ColumnType.TEXT, name=self.owner, required=True),
            *self._column("updated", ColumnType.TIME, unit=self.time_unit),
        ]

    @property
    def read(self) -> list[Column]:
        return self.wanted + self.key[1:]


class Users(DescriptionTable):
    """What is known about users."""

    owner = "user"

    @property
    def wanted(self) -> list[Column]:
        return [self.key[0], *self.attributes]


class Videos(DescriptionTable):
    """The catalogue. A video that is missing from it, or fails its `where`, is not offered."""

    owner = "video"
    title: str | None = None
    """The column with its title, which is shown and describes a video that has no watches."""
    embedding: str | None = None
    """The column with a vector of your own for each video, as a list of numbers. It describes a
    video that has no watches."""
    channel: str | None = None
    """The column with its channel or author."""
    topics: str | None = None
    """The column with its topic, or a list of them."""
    uploaded: str | None = None
    """The column with the time of its upload."""
    duration: str | None = None
    """The column with its length."""
    duration_unit: DurationUnit | None = None
    """Its unit, if the column's name does not state it. For `watches.min_share` and filters."""

    @property
    def known_duration_unit(self) -> str | None:
        return self.duration_unit or unit_in_name(self.duration)

    @property
    def wanted(self) -> list[Column]:
        return [
            self.key[0],
            *self._column("title", ColumnType.TEXT),
            *self._column("embedding", ColumnType.VECTOR),
            *self._column("channel", ColumnType.TEXT),
            *self._column("topics", ColumnType.LIST),
            *self._column("uploaded", ColumnType.TIME, unit=self.time_unit),
            *self._column("duration", ColumnType.DURATION, unit=self.known_duration_unit or "s"),
            *self.attributes,
        ]
