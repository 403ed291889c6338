"""How users respond to videos, and what they remember of them."""

import numpy as np
from numpy.random import Generator

from nextwatch.pipeline.simulator.arrays import NONE, Flags, Floats, Ints, PairSet, sigmoid
from nextwatch.pipeline.simulator.audience import Audience
from nextwatch.pipeline.simulator.catalogue import Catalogue
from nextwatch.pipeline.simulator.words import TOPIC_OF_SUBJECT

# What makes up interest, in log-odds.
FAVOURITE_TOPIC = 0.9
FAVOURITE_SUBJECT = 0.7
OWN_LANGUAGE = 1.1
FOLLOWED_CHANNEL = 0.8
QUALITY = 0.3
LENGTH_BY_DEVICE = np.array([-0.4, 0.0, 0.5])  # Short videos on a phone, long ones on a TV.

# What else moves a click.
CLICKBAIT_LURE = 1.2
ALREADY_SKIPPED = -1.1
ALREADY_WATCHED = -5.0

# The log-odds of the share of a video that is played.
SHARE_BASE = -1.1
SHARE_PER_INTEREST = 0.7
SHARE_PER_LENGTH = -0.5
SHARE_CLICKBAIT = -2.4
SHARE_NOISE = 1.0

ENJOYED_SHARE = 0.5
"""Playing this much of a video leads on to its channel and its next episode."""
FOLLOW_CHANCE = 0.5
MOST_FOLLOWED = 4
SKIPS_PER_WATCH = 2


class Viewers:
    """The audience as it changes. `users` is always [n], with no user twice."""

    def __init__(self, rng: Generator, audience: Audience, videos: Catalogue, watches: int) -> None:
        self._rng, self._audience, self._videos = rng, audience, videos
        self.device = audience.device.copy()
        self.last_video = np.full(len(audience), NONE)
        self.next_episode = np.full(len(audience), NONE)
        self.followed = np.full((len(audience), MOST_FOLLOWED), NONE)  # channels
        self.watched = PairSet(watches)
        self.skipped = PairSet(watches * SKIPS_PER_WATCH)

    def interest(self, users: Ints, slates: Ints) -> Floats:
        """How much each user would enjoy each video of their slate: [n, k] -> [n, k]."""
        videos = self._videos
        favourites = self._audience.favourites[users]
        interest: Floats = (
            FAVOURITE_TOPIC * _among(videos.topic[slates], TOPIC_OF_SUBJECT[favourites])
            + FAVOURITE_SUBJECT * _among(videos.subject[slates], favourites)
            + FOLLOWED_CHANNEL * _among(videos.channel[slates], self.followed[users])
            + OWN_LANGUAGE * (videos.language[slates] == self._audience.language[users, None])
            + QUALITY * videos.quality[slates]
            + LENGTH_BY_DEVICE[self.device[users, None]] * videos.length[slates]
        )
        return interest

    def temptation(self, users: Ints, slates: Ints) -> Floats:
        """The log-odds of picking each video, which is not the same as enjoying it: [n, k]."""
        temptation = (
            self.interest(users, slates)
            + CLICKBAIT_LURE * self._videos.clickbait[slates]
            + ALREADY_SKIPPED * self.skipped.has(users[:, None], slates)
            + ALREADY_WATCHED * self.watched.has(users[:, None], slates)
        )
        return np.where(slates == NONE, -np.inf, temptation)

    def watch(self, users: Ints, videos: Ints) -> Floats:
        """Plays one video to each user, and returns for how many seconds."""
        share = sigmoid(
            SHARE_BASE
            + SHARE_PER_INTEREST * self.interest(users, videos[:, None])[:, 0]
            + SHARE_PER_LENGTH * self._videos.length[videos]
            + SHARE_CLICKBAIT * self._videos.clickbait[videos]
            + self._rng.normal(0, SHARE_NOISE, len(users))
        )
        self.watched.add(users, videos)
        self.last_video[users] = videos
        self.next_episode[users[self.next_episode[users] == videos]] = NONE
        enjoyed = share >= ENJOYED_SHARE
        self._grow_attached(users[enjoyed], videos[enjoyed])
        seconds: Floats = np.ceil(share * self._videos.duration[videos])
        return seconds

    def _grow_attached(self, users: Ints, videos: Ints) -> None:
        sequel = self._videos.next_episode[videos]
        awaited = (sequel != NONE) & ~self.watched.has(users, sequel)
        self.next_episode[users[awaited]] = sequel[awaited]

        # A channel can take several of the places, so loyalty feeds on itself.
        follows = self._rng.random(len(users)) < FOLLOW_CHANCE
        places = self._rng.integers(MOST_FOLLOWED, size=follows.sum())
        self.followed[users[follows], places] = self._videos.channel[videos[follows]]


def _among(values: Ints, options: Ints) -> Flags:
    """Whether each value is one of its row's options: [n, k], [n, m] -> [n, k]."""
    found: Flags = np.logical_or.reduce([values == option[:, None] for option in options.T])
    return found
