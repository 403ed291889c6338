"""Keeps the newest whole bundle at a path loaded."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

from nextwatch.bundles.bundle import Bundle, read_manifest
from nextwatch.bundles.output import resolve_link
from nextwatch.serving.memory import release_memory
from nextwatch.serving.recommender import Recommender

LOGGER = logging.getLogger("nextwatch.serve")
_SECONDS_BEFORE_RETRY = 60


class LiveBundle:
    """A batch takes `recommender` once, so a swap never mixes two bundles in one answer."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._bundle: Bundle | None = None
        self.recommender = self._load()
        self.problem: str | None = None
        """Why the bundle that is now at the path is not the one being served."""
        self._failed: tuple[str | None, float] = (None, 0)
        self._has_loaded = False

    def refresh(self) -> None:
        if self._has_loaded:
            release_memory()  # A poll later, when no request holds the old bundle any more.
        found, self._has_loaded = None, False
        try:
            # All of it, with the checksums: a bundle can be made anew under the same version.
            found = read_manifest(resolve_link(self._path)).model_dump_json()
            if found == self._failed[0] and time.monotonic() < self._failed[1]:
                return
            if found != self.recommender.manifest.model_dump_json():
                self._has_loaded = True
                self.recommender = self._load()
                LOGGER.info("Now serving %s", self.recommender.manifest.version)
            self.problem = None
        except Exception as error:  # Whatever is wrong with the new one, the old one still works.
            if str(error) != self.problem:
                LOGGER.warning("Keeping %s: %s", self.recommender.manifest.version, error)
            self.problem = str(error)
            self._failed = (found, time.monotonic() + _SECONDS_BEFORE_RETRY)

    @contextmanager
    def watched(self, every_seconds: float) -> Iterator[None]:
        stopped = Event()

        def watch() -> None:
            while not stopped.wait(every_seconds):
                self.refresh()

        (thread := Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _load(self) -> Recommender:
        recommender = Recommender(bundle := Bundle.open(self._path, self._bundle))
        recommender.warm_up()
        self._bundle = bundle
        return recommender
