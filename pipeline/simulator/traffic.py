"""A day on the service. All of its users move together, one watch at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from nextwatch.pipeline.simulator.arrays import NONE, Flags, Floats, Ints
from nextwatch.pipeline.simulator.audience import DEVICE_SHARES, DEVICES, Audience
from nextwatch.pipeline.simulator.catalogue import Catalogue
from nextwatch.pipeline.simulator.discovery import Discovery, Pages
from nextwatch.pipeline.simulator.service import DAY, Service
from nextwatch.pipeline.simulator.viewers import Viewers

Columns = dict[str, NDArray[Any]]

WATCHES_PER_BATCH = 300_000
"""Bounds memory, however busy the day."""
WATCHES_PER_VISIT = 2.5
FEWEST_VISITS = 8
"""On a quiet service visits get shorter, or most of its users would never appear."""
USUAL_DEVICE_CHANCE = 0.7
PAGE_CHANCE = 0.37

# In seconds.
CLICK_DELAY = (2, 10)
DETOUR_DELAY = (15, 60)
TIME_PER_WATCH = 400
"""What a user sets aside for each watch that they still plan that day."""


class Traffic:
    """Plays out the days, which must be asked for in order."""

    def __init__(
        self, rng: Generator, service: Service, audience: Audience, videos: Catalogue
    ) -> None:
        self._rng, self._audience, self._videos = rng, audience, videos
        self.viewers = Viewers(rng, audience, videos, service.watches)
        self._discovery = Discovery(rng, audience, videos, self.viewers)
        self._visit_length = np.clip(service.watches_per_user / FEWEST_VISITS, 1, WATCHES_PER_VISIT)
        self._clock = np.zeros(len(audience))
        self._pages_shown = 0

    def day(self, day: int) -> Iterator[dict[str, Columns]]:
        """The day's watches, impressions and searches, for one batch of users after another."""
        self._discovery.shelves.restock(day)
        rate = self._audience.daily_watches * (self._audience.first_day <= day)
        visits = self._rng.poisson(rate / self._visit_length)
        users = np.flatnonzero(visits)
        if not len(users):
            return
        visits = visits[users]
        watches = visits + self._rng.poisson(visits * (self._visit_length - 1))
        self._clock[users] = np.maximum(self._clock[users], day * DAY)

        batches = 1 + watches.sum() // WATCHES_PER_BATCH
        for batch in np.array_split(np.arange(len(users)), batches):
            parts = defaultdict(list)
            for step in self._steps(users[batch], visits[batch], watches[batch], (day + 1) * DAY):
                for log, columns in step.items():
                    parts[log].append(columns)
            yield {log: _concatenate(columns) for log, columns in parts.items()}

    def _steps(
        self, users: Ints, visits: Ints, watches: Ints, midnight: float
    ) -> Iterator[dict[str, Columns]]:
        """Spends the `visits` and `watches` that each user has left, until midnight."""
        arrives = np.ones(len(users), bool)
        while len(users):
            spare = midnight - self._clock[users] - watches * TIME_PER_WATCH
            self._arrive(users[arrives], visits[arrives], spare[arrives])
            in_time = self._clock[users] + DETOUR_DELAY[1] < midnight
            yield self._step(users[in_time], arrives[in_time])

            stays = in_time & (watches > 1)
            users, visits, watches = users[stays], (visits - arrives)[stays], watches[stays] - 1
            arrives = self._rng.random(len(users)) < visits / watches

    def _arrive(self, users: Ints, visits: Ints, spare: Floats) -> None:
        """Starts the first of `visits` that fall at random in the day's spare seconds."""
        self._clock[users] += np.maximum(spare, 0) * self._rng.beta(1, visits)
        usual = self._rng.random(len(users)) < USUAL_DEVICE_CHANCE
        other = self._rng.choice(len(DEVICES), len(users), p=DEVICE_SHARES)
        self.viewers.device[users] = np.where(usual, self._audience.device[users], other)

    def _step(self, users: Ints, arrives: Flags) -> dict[str, Columns]:
        """One watch for each user: from a page if they see one and click, or else their own."""
        rng, count = self._rng, len(users)
        now, device = self._clock[users], self.viewers.device[users]
        seed = np.where(arrives, NONE, self.viewers.last_video[users])

        sees_page = rng.random(count) < PAGE_CHANCE
        pages = self._discovery.show_pages(users[sees_page], now[sees_page])
        videos = np.full(count, NONE)
        videos[sees_page] = pages.choice

        alone = videos == NONE
        searched = np.zeros(count, bool)
        videos[alone], searched[alone] = self._discovery.find_alone(users[alone], now[alone])

        click_delay = rng.uniform(*CLICK_DELAY, count)
        start = now + np.where(alone, rng.uniform(*DETOUR_DELAY, count), click_delay)
        seconds = self.viewers.watch(users, videos)
        self._clock[users] = start + seconds

        common: Columns = {"user": users, "device": device, "seconds": seconds}
        return {
            "watches": {**common, "time": start, "video": videos},
            "impressions": self._impressions(
                pages, _rows({**common, "time": now, "seed": seed}, sees_page)
            ),
            "searches": _rows(
                {"user": users, "time": start - click_delay, "video": videos}, searched
            ),
        }

    def _impressions(self, pages: Pages, per_page: Columns) -> Columns:
        """One row for each filled place."""
        page, slot = np.nonzero(pages.videos != NONE)
        clicked = pages.clicked[page, slot]
        first_id = self._pages_shown
        self._pages_shown += len(pages.videos)
        return _rows(per_page, page) | {
            "page": first_id + page,
            "slot": slot,
            "video": pages.videos[page, slot],
            "score": pages.scores[page, slot],
            "clicked": clicked,
            "seconds": per_page["seconds"][page] * clicked,
        }


def _rows(columns: Columns, rows: Ints | Flags) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def _concatenate(parts: list[Columns]) -> Columns:
    """Joins the steps, in order of time."""
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return _rows(columns, np.argsort(columns["time"], kind="stable"))
