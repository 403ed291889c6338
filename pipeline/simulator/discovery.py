"""The ways to a video: a page from the service's existing recommender, or the user's own route."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from nextwatch.pipeline.simulator.arrays import NONE, Flags, Floats, Ints, choose, sigmoid
from nextwatch.pipeline.simulator.audience import Audience
from nextwatch.pipeline.simulator.catalogue import Catalogue, Shelves
from nextwatch.pipeline.simulator.viewers import CLICKBAIT_LURE, MOST_FOLLOWED, Viewers
from nextwatch.pipeline.simulator.words import TOPIC_OF_SUBJECT

SLOTS = (*["for_you"] * 2, *["related"] * 2, "subscriptions", *["trending"] * 3)
"""The source that fills each place on a page."""
RESHOW_CHANCE = 0.2
LEAVE_PAGE = 3.4
"""The log-odds of clicking nothing, against the temptation of each video."""
SCORE_BASE = -2.5
SCORE_PER_INTEREST = 0.5
SCORE_NOISE = 0.7

NEXT_EPISODE_CHANCE = 0.6
BROWSED = ("for_you", "related", *["subscriptions"] * 3, "trending")
"""Users who browse look in the same places as the sources, and mostly at their channels."""
SEARCH_CHANCE = 0.2
SEARCH_RESULTS = 4
SEARCH_ON_A_WHIM = 0.3
"""The share of searches that are about any subject rather than a favourite."""


@dataclass(frozen=True)
class Pages:
    """One page for each of n users."""

    videos: Ints
    """[n, slots], with NONE in an empty place."""
    scores: Floats
    """[n, slots]"""
    clicked: Flags
    """[n, slots], with at most one click in a row."""

    @property
    def choice(self) -> Ints:
        """[n]: the clicked video, or NONE."""
        choice: Ints = np.where(self.clicked, self.videos, NONE).max(axis=1)
        return choice


class Discovery:
    """Finds videos for `users` [n] at their own times `now` [n]."""

    def __init__(
        self, rng: Generator, audience: Audience, videos: Catalogue, viewers: Viewers
    ) -> None:
        self._rng, self._audience, self._videos, self._viewers = rng, audience, videos, viewers
        self._last_page = np.full((len(audience), len(SLOTS)), NONE, np.int32)
        self.shelves = Shelves(videos)

    def show_pages(self, users: Ints, now: Floats) -> Pages:
        slates = self._recommend(users, now)
        leave = np.full(len(users), LEAVE_PAGE)
        slot = choose(self._rng, np.column_stack([self._viewers.temptation(users, slates), leave]))
        clicked = slot[:, None] == np.arange(len(SLOTS))

        rows, slots = np.nonzero((slates != NONE) & ~clicked)
        self._viewers.skipped.add(users[rows], slates[rows, slots])
        self._last_page[users] = slates
        return Pages(slates, self._scores(users, slates), clicked)

    def find_alone(self, users: Ints, now: Floats) -> tuple[Ints, Flags]:
        """The video that each user finds without the recommender, and whether by a search."""
        found = self._released(self._viewers.next_episode[users], now)
        found[self._rng.random(len(users)) >= NEXT_EPISODE_CHANCE] = NONE

        searches = (found == NONE) & (self._rng.random(len(users)) < SEARCH_CHANCE)
        found[searches] = self._search(users[searches], now[searches])
        searches &= found != NONE

        browses = found == NONE
        found[browses] = self._browse(users[browses], now[browses])
        return found, searches

    def _recommend(self, users: Ints, now: Floats) -> Ints:
        """[n, slots]: nominees that are out and unwatched, each once, some from the last page."""
        slates = np.column_stack([self._nominate(source, users) for source in SLOTS])
        again = self._rng.random(slates.shape) < RESHOW_CHANCE
        last_page = self._last_page[users]
        slates = np.where(again & (last_page != NONE), last_page, slates)

        same = slates[:, :, None] == slates[:, None, :]  # [n, slots, slots]
        repeated = np.tril(same, k=-1).any(axis=2)
        slates[repeated | self._viewers.watched.has(users[:, None], slates)] = NONE
        return self._released(slates, now[:, None])

    def _nominate(self, source: str, users: Ints) -> Ints:
        rng, shelves = self._rng, self.shelves
        match source:
            case "for_you":
                return shelves.topic.draw(rng, TOPIC_OF_SUBJECT[self._audience.mood(rng, users)])
            case "related":
                last = self._viewers.last_video[users]
                return shelves.topic.draw(
                    rng, np.where(last == NONE, NONE, self._videos.topic[last])
                )
            case "subscriptions":
                place = rng.integers(MOST_FOLLOWED, size=len(users))
                return shelves.channel.draw(rng, self._viewers.followed[users, place])
            case _:
                return shelves.everything.draw(rng, np.zeros_like(users))

    def _scores(self, users: Ints, slates: Ints) -> Floats:
        """A rough guess at a click. A model of clicks falls for clickbait, as users do."""
        lure = CLICKBAIT_LURE * self._videos.clickbait[slates]
        guess = SCORE_PER_INTEREST * (self._viewers.interest(users, slates) + lure)
        return sigmoid(SCORE_BASE + guess + self._rng.normal(0, SCORE_NOISE, slates.shape))

    def _search(self, users: Ints, now: Floats) -> Ints:
        """A result on one subject, or NONE where the user sees nothing new."""
        whim = self._rng.integers(len(TOPIC_OF_SUBJECT), size=len(users))
        on_a_whim = self._rng.random(len(users)) < SEARCH_ON_A_WHIM
        subjects = np.where(on_a_whim, whim, self._audience.mood(self._rng, users))
        results = self.shelves.subject.draw(self._rng, np.tile(subjects[:, None], SEARCH_RESULTS))
        results[self._viewers.watched.has(users[:, None], results)] = NONE
        return self._pick(users, results, now)

    def _browse(self, users: Ints, now: Floats) -> Ints:
        """A pick among videos from a favourite subject, the usual places and a shared link."""
        rng, shelves = self._rng, self.shelves
        slates = [
            shelves.subject.draw(rng, self._audience.mood(rng, users)),
            *(self._nominate(source, users) for source in BROWSED),
            shelves.established.draw(rng, np.zeros_like(users)),  # Never NONE.
        ]
        return self._pick(users, np.column_stack(slates), now)

    def _pick(self, users: Ints, slates: Ints, now: Floats) -> Ints:
        slates = self._released(slates, now[:, None])
        slot = choose(self._rng, self._viewers.temptation(users, slates))
        return slates[np.arange(len(users)), slot]

    def _released(self, videos: Ints, now: Floats) -> Ints:
        return np.where(self._videos.uploaded[videos] <= now, videos, NONE)
