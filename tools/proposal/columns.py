"""What a column's name and first values suggest."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.logs.readers.quantities import DurationReader, NumberReader
from nextwatch.logs.readers.raw import UnreadableError
from nextwatch.logs.readers.reader import MAX_VIDEO_LENGTH
from nextwatch.logs.readers.times import TimeReader
from nextwatch.schemas.columns import words_in

_ID = r"(_?(id|key|uuid|no))?"
_LENGTH = r"(time|duration|ms|millis|milliseconds|s|secs?|seconds|mins?|minutes)"
NAMES = {
    "user": [
        rf"user{_ID}|uid",
        rf"(viewer|member|customer|account|profile|visitor|subscriber){_ID}",
    ],
    "video": [
        rf"video{_ID}|vid",
        rf"(movie|item|content|asset|media|film|clip|episode|program(me)?){_ID}|title_id",
    ],
    "time": [r".*(time|date|(^|_)(ts|at|dt|day|when|epoch)($|_)).*"],
    "watch_time": [
        rf"(watch|play|view|dwell)(ed|ing|back)?_?{_LENGTH}(_\w+)?",
        rf"{_LENGTH}_(watched|played|viewed)",
    ],
    "clicked": [r"((is|was|has)_?)?click(ed)?"],
    "page": [rf"(page|request|slate|page_view){_ID}"],
    "source": [r"(candidate_)?source"],
    "score": [r"((source|candidate)_)?score"],
    "seed_video": [rf"seed(_(video|item))?{_ID}"],
    "query": [r"(search_)?(query|terms?|keywords?)(_text)?|search|q"],
    "event": [r"(event|action)(_(type|name))?"],
    "context": [r"(device|platform|surface|tab|os|app|country|locale)(_(type|name|code))?"],
    "id": [r"id"],
    "title": [r"((video|movie)_)?(title|name|headline)"],
    "channel": [rf"(channel|author|creator|uploader|publisher|owner){_ID}"],
    "topics": [r"topics?|tags?|genres?", r"category|categories"],
    "uploaded": [r"(upload|publish|release|creat)(e|ed)?(_?(at|on|time|date|dt|ts)(_\w+)?)?"],
    "duration": [r"(video_)?(duration|length|runtime)(_\w+)?"],
    "code": [r".*(id|code|type|zip|feat(_\d+)?|category|group)"],
    "not_the_start": [
        r".*(end|stop|finish|upload|publish|update|ingest|insert|receiv|process|sync|load|export|sign).*"
    ],
}
"""For each meaning, patterns for a name's words joined by `_`. The first is the surest."""
_MOST_CATEGORIES = 1_000


@dataclass(frozen=True, eq=False)
class Sampled:
    name: str
    values: pa.Array

    def fit(self, meaning: str) -> int:
        """0 if the name does not say so, and more for a surer name."""
        words = "_".join(words_in(self.name))
        fits = [bool(re.fullmatch(pattern, words)) for pattern in NAMES[meaning]]
        return len(fits) - fits.index(True) if any(fits) else 0

    @cached_property
    def distinct(self) -> int:
        return 0 if pa.types.is_nested(self.values.type) else pc.count_distinct(self.values).as_py()

    @property
    def is_unique(self) -> bool:
        return self.distinct > 0.9 * len(self.values)

    @property
    def is_category(self) -> bool:
        return 1 < self.distinct <= min(_MOST_CATEGORIES, len(self.values) / 2)

    @cached_property
    def is_list(self) -> bool:
        if self.values.type != pa.string():
            return bool(
                pa.types.is_list(self.values.type) or pa.types.is_large_list(self.values.type)
            )
        return bool(pc.match_substring(self.values, "|").true_count > len(self.values) / 20)

    @cached_property
    def numbers(self) -> pa.Array | None:
        """None unless nearly all its values are."""
        with suppress(UnreadableError, pa.ArrowException):
            numbers = NumberReader(None)(self.values).values
            return numbers if self._mostly(numbers) else None
        return None

    @cached_property
    def is_spelled_duration(self) -> bool:
        """Such as 0:04:13, which needs no unit."""
        with suppress(UnreadableError, pa.ArrowException):
            read = DurationReader("s", MAX_VIDEO_LENGTH, None)
            return self.numbers is None and self._mostly(read(self.values).values)
        return False

    @cached_property
    def is_time(self) -> bool:
        """Times that need a setting, such as 03/04/2026, count. Small numbers do not."""
        if self.is_spelled_duration or pa.types.is_time(self.values.type):
            return False
        try:
            return (
                self._mostly(TimeReader(None, None, None)(self.values).values) and self.distinct > 1
            )
        except UnreadableError:
            return self.numbers is None
        except pa.ArrowException:
            return False

    def _mostly(self, converted: pa.Array) -> bool:
        present = len(self.values) - self.values.null_count
        return bool(len(converted) - converted.null_count > 0.8 * present)
