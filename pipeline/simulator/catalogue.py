"""The videos: who made them, what they are about, when they appear and how they fade."""

import numpy as np
from numpy.random import Generator

from nextwatch.pipeline.simulator import words
from nextwatch.pipeline.simulator.arrays import NONE, Floats, Groups, Ints, earlier_copies
from nextwatch.pipeline.simulator.service import DAY, Service

VIDEOS_PER_CHANNEL = 10
CHANNEL_SPREAD = 0.6
"""How far channels differ in output, and in quality. Like every spread here, on a log scale."""
VIDEO_SPREAD = 0.7

SERIES_SHARE = 0.08
"""Of works. A work is one video or one series."""
SERIES_LENGTHS = (3, 9)
EPISODE_GAP = 0.015
"""Between a series' uploads, as a share of all uploads."""
LATER_EPISODE_REACH = 0.2
"""People seldom come upon the middle of a series."""

CLICKBAIT_CHANNEL_SHARE = 0.15
CLICKBAIT_SHARE_THERE = 0.7

MEDIAN_DURATION = 420
DURATION_SPREAD = 0.7
DURATION_LIMITS = (30, 3_600)

BACK_CATALOGUE_DAYS = 365
MEDIAN_TREND_DAYS = 3
TREND_SPREAD = 0.6
TREND_DECAY = 1.5
EVERGREEN = 0.04
"""The attention that an old video keeps, where a new upload has 1."""


class Catalogue:
    """Arrays with one entry per video. The episodes of a series are neighbours."""

    def __init__(self, rng: Generator, service: Service) -> None:
        count = service.videos
        channels = max(1, count // VIDEOS_PER_CHANNEL)
        channel_subject = rng.permutation(max(channels, len(words.SUBJECTS)))[:channels]
        channel_subject %= len(words.SUBJECTS)
        channel_language = rng.choice(len(words.LANGUAGES), channels, p=words.LANGUAGE_SHARES)
        channel_quality = rng.normal(0, CHANNEL_SPREAD, channels)
        channel_baits = rng.random(channels) < CLICKBAIT_CHANNEL_SHARE
        channel_output = rng.lognormal(0, CHANNEL_SPREAD, channels)

        lengths = np.where(
            rng.random(count) < SERIES_SHARE, rng.integers(*SERIES_LENGTHS, size=count), 1
        )
        work = np.repeat(np.arange(count), lengths)[:count]
        works = work[-1] + 1
        work_channel = rng.choice(channels, works, p=channel_output / channel_output.sum())
        work_baits = channel_baits[work_channel] & (rng.random(works) < CLICKBAIT_SHARE_THERE)
        work_duration = MEDIAN_DURATION * rng.lognormal(0, DURATION_SPREAD, works)

        self.channel = work_channel[work]
        self.subject = channel_subject[self.channel]
        self.topic = words.TOPIC_OF_SUBJECT[self.subject]
        self.language = channel_language[self.channel]
        self.quality = channel_quality[self.channel] + rng.normal(0, VIDEO_SPREAD, works)[work]
        self.clickbait = work_baits[work]
        self.duration = work_duration[work].clip(*DURATION_LIMITS).round()
        self.length = np.log(self.duration / MEDIAN_DURATION)
        self.trend_days = MEDIAN_TREND_DAYS * rng.lognormal(0, TREND_SPREAD, count)

        self.episode = earlier_copies(work)
        has_next = np.append(work[1:] == work[:-1], False)
        self.next_episode = np.where(has_next, np.arange(count) + 1, NONE)
        upload_order = rng.random(works)[work] + EPISODE_GAP * self.episode
        self.uploaded = _upload_times(rng, service)[upload_order.argsort().argsort()]

        in_series = has_next | (self.episode > 0)
        self.title = words.join(
            words.titles(rng, channel_subject[work_channel], work_baits).take(work),
            words.numbered(", part ", self.episode + 1, in_series).fill_null(""),
        )
        self.channel_name = words.channel_names(rng, channel_subject).take(self.channel)

    def __len__(self) -> int:
        return len(self.channel)

    def attention(self, now: float) -> Floats:
        """How readily each video is come upon: most at its upload, then ever less."""
        age_days = np.maximum(now - self.uploaded, 0) / DAY
        trend = (1 + age_days / self.trend_days) ** -TREND_DECAY
        reach = np.where(self.episode > 0, LATER_EPISODE_REACH, 1)
        attention: Floats = np.exp(self.quality) * reach * (EVERGREEN + trend)
        return attention


def _upload_times(rng: Generator, service: Service) -> Floats:
    """In order, in whole seconds. At least one video is there from the start."""
    new = min(round(service.videos * service.turnover), service.videos - 1)
    before = rng.integers(-BACK_CATALOGUE_DAYS * DAY, 0, service.videos - new)
    during = rng.integers(0, service.days * DAY, new)
    return np.sort(np.concatenate([before, during])).astype(np.float64)


class Shelves:
    """The catalogue on one day, arranged so that videos can be drawn by the attention they get."""

    def __init__(self, videos: Catalogue) -> None:
        self._videos = videos
        together: Ints = np.zeros(len(videos), np.int64)
        self.subject = Groups(videos.subject, len(words.SUBJECTS))
        self.topic = Groups(videos.topic, len(words.TOPICS))
        self.channel = Groups(videos.channel, videos.channel.max() + 1)
        self.everything = Groups(together, 1)
        self.established = Groups(together, 1)
        """Without the day's uploads, so that a draw is valid at any hour."""

    def restock(self, day: int) -> None:
        uploaded = self._videos.uploaded
        attention = self._videos.attention(now=(day + 0.5) * DAY)
        by_midnight = attention * (uploaded < (day + 1) * DAY)
        for shelf in (self.subject, self.topic, self.channel, self.everything):
            shelf.weigh(by_midnight)
        self.established.weigh(attention * (uploaded < day * DAY))
