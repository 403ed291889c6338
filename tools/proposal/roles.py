"""Which table a file is, and which of its columns is what."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow.compute as pc

from nextwatch.logs.readers.values import as_text
from nextwatch.logs.readers.vectors import holds_vectors
from nextwatch.schemas.tables import unit_in_name
from nextwatch.tools.proposal.columns import Sampled
from nextwatch.tools.proposal.peek import Peek

_FEW_VALUES = 12
_LONGEST_USUAL_WATCH, _LONGEST_USUAL_VIDEO = 3_000, 10_000
"""In seconds. A larger mean is taken for milliseconds."""
_GUESSED = "guessed from the column's place and values"


@dataclass
class Reading:
    """One table of the config."""

    table: str
    unused: list[Sampled]
    settings: dict[str, Any]
    doubts: dict[str, str] = field(default_factory=dict)
    """By key, what the user should check."""

    def best(self, meaning: str, among: Iterable[Sampled] | None = None) -> Sampled | None:
        loop = [own for own in (self.unused if among is None else among) if own.fit(meaning)]
        return max(loop, key=lambda own: own.fit(meaning), default=None)

    def take(self, key: str, column: Sampled | None, doubt: str = "") -> Sampled | None:
        if column:
            self.unused.remove(column)
            self.settings[key] = column.name
            self.doubts |= {key: doubt} if doubt else {}
        return column

    def name_or_guess(self, key: str, meaning: str, guesses: Iterable[Sampled]) -> Sampled | None:
        named = self.take(key, self.best(meaning))
        return named or self.take(key, next(iter(guesses), None), _GUESSED)

    def take_duration(self, key: str, longest_usual_seconds: int) -> None:
        lengths = (own for own in self.unused if own.numbers is not None or own.is_spelled_duration)
        if not (column := self.take(key, self.best(key, lengths))) or unit_in_name(column.name):
            return
        usual = 0 if column.numbers is None else pc.mean(column.numbers).as_py()
        self.settings[f"{key}_unit"] = "ms" if usual > longest_usual_seconds else "s"
        self.doubts |= {f"{key}_unit": f"guessed from a mean of {usual:,.0f}"} if usual else {}

    def take_all(self, key: str, columns: Iterable[Sampled]) -> None:
        if columns := list(columns):
            self.unused = [own for own in self.unused if own not in columns]
            self.settings[key] = [own.name for own in columns]


def read_as_table(name: str, peek: Peek) -> Reading | None:
    """`name` is the file's. None if it looks like no table that we use."""
    reading = Reading("", [Sampled(*own) for own in peek.columns.items()], dict(peek.settings))
    user, video, first = reading.best("user"), reading.best("video"), reading.unused[0]
    time, key = _time(reading), reading.best("id") or (None if peek.has_header else first)
    key = key if key and key.is_unique else None
    if time and user and not video and reading.best("query"):
        return _searches(reading, time)
    is_catalogue = bool(re.search("video|movie|item|content|catalog|title|film", name))
    is_catalogue &= not re.search("watch|view|play|impress|event|log(?<!catalog)", name)
    if (
        time
        and user
        and video
        and not (video.is_unique and (is_catalogue or reading.best("title")))
    ):
        return _video_events(reading, time, name)
    if user and user.is_unique and not video:
        return _users(reading, user)
    if video and video.is_unique:
        return _videos(reading, video, peek.has_header)
    if key and re.search("user|viewer|member|customer|profile", name):
        return _users(reading, key)
    if key and is_catalogue:
        return _videos(reading, key, peek.has_header)
    return _video_events(reading, time, name) if time and len(reading.unused) > 2 else None


def _time(reading: Reading) -> Sampled | None:
    """The finest of those that are named like one, since an id can pass for a time."""
    others = ("user", "video", "id")
    free = [own for own in reading.unused if not any(map(own.fit, others))]
    return max(
        [own for own in free if own.is_time]
        or [own for own in free if own.fit("time") and not own.fit("watch_time")],
        key=lambda own: (own.fit("time"), -own.fit("not_the_start"), own.distinct),
        default=None,
    )


def _searches(reading: Reading, time: Sampled) -> Reading:
    reading.table = "searches"
    for key, column in [("user", reading.best("user")), ("time", time)]:
        reading.take(key, column)
    reading.take("query", reading.best("query"))
    return reading


def _video_events(reading: Reading, time: Sampled, name: str) -> Reading | None:
    for key in ("user", "video"):
        free = [
            c for c in reading.unused if c is not time and not c.fit("video") and not c.fit("id")
        ]
        if not reading.name_or_guess(key, key, free):
            return None
    timed = (c for c in reading.unused if c.fit("time") and not c.fit("watch_time"))
    rivals = ", ".join(
        c.name for c in timed if c is not time and (c.is_time or c.is_spelled_duration)
    )
    reading.take("time", time, rivals and f"is this when it began, and not {rivals}?")
    reading.take_duration("watch_time", _LONGEST_USUAL_WATCH)
    is_shown = reading.take("clicked", reading.best("clicked")) or re.search("impress|shown", name)
    reading.table = "impressions" if is_shown else "watches"
    for key in ("page", "source", "score", "seed_video") if is_shown else ():
        reading.take(key, reading.best(key))
    # Any other column of an event may be its outcome, which would leak.
    reading.take_all("context", (c for c in reading.unused if c.fit("context") and c.is_category))
    if (event := reading.best("event")) and 1 < event.distinct <= _FEW_VALUES:
        reading.settings["where"] = {
            event.name: as_text(event.values).drop_null().unique().to_pylist()
        }
        reading.doubts["where"] = f"keep only the values that are {reading.table}"
    return reading


def _users(reading: Reading, key: Sampled) -> Reading:
    reading.table = "users"
    reading.take("id", key)
    usable = [own for own in reading.unused if own.distinct > 1 and not own.is_time]
    amounts = [own for own in _numeric(reading) if own in usable and not own.fit("code")]
    amounts = [own for own in amounts if own.distinct > _FEW_VALUES and not own.is_unique]
    amounts = [own for own in amounts if not re.fullmatch(r"column\d+", own.name)]
    reading.take_all("multi_valued", (own for own in reading.unused if own.is_list))
    rest = (own for own in usable if own in reading.unused and own not in amounts)
    reading.take_all("categorical", (own for own in rest if own.is_category))
    reading.take_all("numeric", amounts)
    return reading


def _videos(reading: Reading, key: Sampled, has_header: bool) -> Reading:
    """Numbers are left out: most are totals, such as views, that hold the future."""
    reading.table = "videos"
    reading.take("id", key)
    reading.take("embedding", next((c for c in reading.unused if holds_vectors(c.values)), None))
    texts = [] if has_header else [own for own in reading.unused if own.numbers is None]
    reading.name_or_guess("topics", "topics", (own for own in texts if own.is_list))
    reading.name_or_guess("title", "title", (c for c in texts if c.is_unique and not c.is_list))
    reading.take("channel", reading.best("channel") or reading.best("user"))
    times = (own for own in reading.unused if own.is_time)
    reading.take("uploaded", reading.best("uploaded", times))
    reading.take_duration("duration", _LONGEST_USUAL_VIDEO)
    categories = (own for own in reading.unused if own.is_category and not own.is_time)
    reading.take_all("categorical", (c for c in categories if c.numbers is None or c.fit("code")))
    return reading


def _numeric(reading: Reading) -> list[Sampled]:
    return [own for own in reading.unused if own.numbers is not None]
