"""Each feature against a plain loop over the rows of the logs."""

from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from nextwatch.features.signals import compute
from nextwatch.schemas.features import Feature, Kind
from nextwatch.schemas.time import DAY
from tests.tiny_logs import Logs, column, day, event, examples, moments, random_logs, search

SETTINGS = {
    "examples.history": 5,
    "examples.searches": 3,
    "ranker.history": 2,
    "ranker.recent": "3d",
    "watches.min_seconds": 100,
}


class PlainLoops:
    """The features of one impression. Each method is named after its feature."""

    def __init__(self, logs, watches, shown):
        def earlier(rows):
            own = [r for r in rows if r["user"] == shown["user"] and r["time"] < shown["time"]]
            return sorted(own, key=lambda row: (row["time"], row.get("video") or row["query"]))

        self._now, self._video = shown["time"], shown["video"]
        self._catalogue = {video["id"]: video for video in logs.videos}
        self._user = next((user for user in logs.users if user["id"] == shown["user"]), {})
        self._plays, self._watches = earlier(logs.watches), earlier(watches)
        self._searches = earlier({tuple(row.values()): row for row in logs.searches}.values())
        self._impressions = earlier(logs.impressions)
        self._shown = [row for row in self._impressions if row["video"] == self._video]

    def history(self):
        return column(self._watches[-5:], "video")

    def searches(self):
        searches = [row["query"].split() for row in self._searches[-3:]]
        return [t for words in searches for t in [*words, *map(" ".join, pairwise(words))]]

    def last_watched(self):
        return self._watches[-1]["video"] if self._watches else ""

    def recently_watched(self):
        return column(self._watches[-2:], "video")

    def user_click_rate(self):
        return self._per_impression(lambda row: bool(row["clicked"]))

    def user_seconds_per_impression(self):
        return self._per_impression(lambda row: row["clicked"] * (row["watch_time"] or 0))

    def times_shown(self):
        return len(self._shown)

    def days_since_shown(self):
        return self._days_since(self._shown)

    def channel(self):
        return self._about(self._video, "channel") or ""

    def channel_watches(self):
        return len(self._on_channel(self._watches))

    def channel_seconds(self):
        return sum(column(self._on_channel(self._plays), "watch_time"))

    def topics(self):
        return self._about(self._video, "topics") or []

    def topic_watches(self):
        recent = [row for row in self._watches if self._now - row["time"] <= 3 * DAY]
        return max((len(self._on_topic(recent, topic)) for topic in self.topics()), default=0)

    def days_since_topic(self):
        related = [row for topic in self.topics() for row in self._on_topic(self._watches, topic)]
        return self._days_since(related)

    def video_age(self):
        uploaded = self._about(self._video, "uploaded")
        return uploaded and (self._now - uploaded) / DAY

    def video_seconds(self):
        return self._about(self._video, "duration")

    def match__language(self):
        wanted, offered = self._user.get("language"), self._about(self._video, "languages")
        return float(wanted in offered) if wanted and offered else None

    def user__language(self):
        return self._user.get("language") or ""

    def user__age(self):
        return self._user.get("age")

    def video__languages(self):
        return self._about(self._video, "languages") or []

    def _per_impression(self, amount):
        recent = [row for row in self._impressions if self._now - row["time"] <= 3 * DAY]
        return pytest.approx(sum(map(amount, recent)) / len(recent)) if recent else None

    def _about(self, video, name):
        return self._catalogue.get(video, {}).get(name)

    def _on_channel(self, rows):
        return [row for row in rows if self._about(row["video"], "channel") == self.channel()]

    def _on_topic(self, rows, topic):
        return [row for row in rows if topic in (self._about(row["video"], "topics") or [])]

    def _days_since(self, rows):
        return (self._now - max(column(rows, "time"))) / DAY if rows else None


FEATURES = [name for name in vars(PlainLoops) if name[0] != "_"]


@pytest.fixture(scope="module", params=range(3))
def computed_and_plain(request):
    return both_ways(random_logs(request.param))


def both_ways(logs):
    logs = logs.with_settings(SETTINGS)
    timelines = logs.timelines()
    users = timelines.activity.users["user"].to_pylist()
    watches = [row | {"user": users[row["user"]]} for row in timelines.watches.to_pylist()]
    at = moments(timelines, logs.impressions)
    both = zip(examples("candidate", at), examples("ranker", at), strict=True)
    plain = [PlainLoops(logs, watches, shown) for shown in logs.impressions]
    return [candidate | ranker for candidate, ranker in both], plain


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_matches_its_plain_loop(computed_and_plain, feature):
    computed, plain = computed_and_plain
    expected = [getattr(loops, feature)() for loops in plain]
    assert column(computed, feature) == expected
    assert len(set(map(str, expected))) > 1


@settings(max_examples=40)
@given(
    st.integers(0, 999), st.integers(2, 5), st.integers(1, 8), st.integers(3, 60), st.integers(1, 9)
)
def test_logs_of_any_shape_match_the_plain_loops(seed, users, videos, events, days):
    logs = random_logs(seed, users, videos + 3, events, days)
    # The config follows from the values, and the loops do not drop duplicates.
    assume(all(any(row[name] for row in logs.videos) for name in ("topics", "languages")))
    assume(any(row["language"] for row in logs.users))
    for rows in (logs.watches, logs.impressions):
        assume(len({tuple(row.values()) for row in rows}) == len(rows))
    for computed, loops in zip(*both_ways(logs), strict=True):
        assert {n: computed[n] for n in FEATURES} == {n: getattr(loops, n)() for n in FEATURES}


def test_by_default_the_last_fifty_watches_and_searches_are_seen():
    logs = Logs(
        [event("ann", f"v{n}", n) for n in range(60)],
        searches=[search("ann", f"q{n}", n) for n in range(60)],
    )
    (example,) = examples("candidate", moments(logs.timelines(), [event("ann", "next", 60)]))
    assert example["history"] == [f"v{n}" for n in range(10, 60)]
    assert example["searches"] == [f"q{n}" for n in range(10, 60)]


def test_a_topic_listed_twice_counts_a_watch_once():
    logs = Logs(
        [event("ann", "a", 1, watch_time=5)],
        [event("ann", "a", 2)],
        videos=[{"id": "a", "topics": ["cats", "cats"]}],
    )
    (example,) = examples("ranker", moments(logs.timelines(), logs.impressions))
    assert example["topic_watches"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_no_feature_sees_its_own_moment_or_anything_later(seed):
    logs, now = random_logs(seed), day(12.25)
    asked = [event(f"u{user}", f"v{video}", 12.25) for user in range(6) for video in range(8)]
    earlier = logs.with_events(lambda rows: [row for row in rows if row["time"] < now])
    for stage in ("candidate", "ranker"):
        with_future = examples(stage, moments(logs.timelines(), asked))
        assert with_future == examples(stage, moments(earlier.timelines(), asked))


def test_any_named_column_becomes_a_feature_of_its_kind():
    columns = {"kind": "x", "tags": ["y", "z"], "size": 2.5}
    logs = Logs(
        [event("ann", "a", 1, watch_time=5)],
        [event("ann", "a", 2, **columns)],
        users=[{"id": "ann", **columns}],
        videos=[{"id": "a", **columns}],
    )
    at = moments(logs.timelines(), [event("ann", "a", 2)])
    (example,) = examples("ranker", replace(at, rows=at.timelines.impressions))
    for owner in ("context", "user", "video"):
        assert {name: example[f"{owner}__{name}"] for name in columns} == columns


@pytest.mark.parametrize("optional", [False, True])
def test_a_declared_feature_without_a_function_is_an_error(optional):
    at = moments(Logs([event("ann", "a", 1)]).timelines(), [event("ann", "a", 2)])
    with pytest.raises(LookupError, match="'days_since_lunch'"):
        compute([Feature("days_since_lunch", Kind.NUMBER, optional=optional)], at)
