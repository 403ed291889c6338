"""The users: who they are, what they like and how much they watch."""

import numpy as np
from numpy.random import Generator

from nextwatch.pipeline.simulator import words
from nextwatch.pipeline.simulator.arrays import Floats, Groups, Ints
from nextwatch.pipeline.simulator.service import Service

LANGUAGE_OF_REGION = {
    **dict.fromkeys(("US", "GB", "AU", "IN"), "en"),
    **dict.fromkeys(("MX", "ES"), "es"),
    "DE": "de",
    "JP": "ja",
}
REGIONS = tuple(LANGUAGE_OF_REGION)
LOCAL_LANGUAGE_SHARE = 0.85

AGE_LIMITS = (16, 80)
COMMONEST_AGE = 24
AGE_BAND_STARTS = (25, 35, 50)

DEVICES = ("phone", "desktop", "tv")
DEVICE_SHARES = (0.55, 0.25, 0.2)

FAVOURITE_SHARES = (0.5, 0.3, 0.2)
"""How a user's time divides between their favourite subjects."""
TASTE_SPREAD = 0.55
"""How far each of region, age and language moves the log-odds of liking a topic."""

NEWCOMER_SHARE = 0.15
ACTIVITY_SPREAD = 1.0
MOST_WATCHES_A_DAY = 150
MOST_OF_CATALOGUE = 0.25
"""Even the keenest user is expected to watch only this share, unless the mean demands more."""


class Audience:
    """Arrays with one entry per user."""

    def __init__(self, rng: Generator, service: Service) -> None:
        count = service.users
        self.region = rng.integers(len(REGIONS), size=count)
        local = np.array([words.LANGUAGES.index(name) for name in LANGUAGE_OF_REGION.values()])
        other = rng.choice(len(words.LANGUAGES), count, p=words.LANGUAGE_SHARES)
        self.language = np.where(
            rng.random(count) < LOCAL_LANGUAGE_SHARE, local[self.region], other
        )
        youngest, oldest = AGE_LIMITS
        self.age = rng.triangular(youngest, COMMONEST_AGE, oldest, count).astype(np.int64)
        self.device = rng.choice(len(DEVICES), count, p=DEVICE_SHARES)
        self.favourites = self._tastes(rng)  # [users, favourites], subjects

        is_newcomer = rng.random(count) < NEWCOMER_SHARE
        self.first_day = np.where(is_newcomer, rng.integers(service.days, size=count), 0)
        self.daily_watches = self._activity(rng, service)

    def __len__(self) -> int:
        return len(self.region)

    def mood(self, rng: Generator, users: Ints) -> Ints:
        """The favourite subject that each of `users` feels like at the moment."""
        rank = rng.choice(len(FAVOURITE_SHARES), len(users), p=FAVOURITE_SHARES)
        return self.favourites[users, rank]

    def _tastes(self, rng: Generator) -> Ints:
        """Favourite subjects, drawn by the odds of the user's region, age band and language."""
        traits = (self.region, np.digitize(self.age, AGE_BAND_STARTS), self.language)
        shape = (len(REGIONS), len(AGE_BAND_STARTS) + 1, len(words.LANGUAGES))
        cohorts, subjects = int(np.prod(shape)), len(words.SUBJECTS)

        topic_logits = np.zeros((cohorts, len(words.TOPICS)))
        for size, trait in zip(shape, np.unravel_index(np.arange(cohorts), shape), strict=True):
            topic_logits += rng.normal(0, TASTE_SPREAD, (size, len(words.TOPICS)))[trait]

        pairs = Groups(np.repeat(np.arange(cohorts), subjects), cohorts)  # (cohort, subject)
        pairs.weigh(np.exp(topic_logits[:, words.TOPIC_OF_SUBJECT]).ravel())
        cohort = np.ravel_multi_index(traits, shape)
        return np.stack([pairs.draw(rng, cohort) % subjects for _ in FAVOURITE_SHARES], axis=1)

    def _activity(self, rng: Generator, service: Service) -> Floats:
        """Expected watches a day: skewed, within what a person can watch, and right in total."""
        keenness = rng.lognormal(0, ACTIVITY_SPREAD, len(self))
        days_present = service.days - self.first_day
        most_in_all = max(MOST_OF_CATALOGUE * service.videos, 2 * service.watches_per_user)
        ceiling = min(MOST_WATCHES_A_DAY, most_in_all / service.days)
        rate: Floats = keenness
        for _ in range(10):  # Each round hands what the ceiling cut off to the other users.
            rate = np.minimum(rate * service.watches / (rate * days_present).sum(), ceiling)
        return rate
