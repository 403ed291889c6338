"""The memory of this process, in which all the stages run."""

import threading
from typing import Self

import psutil

_INTERVAL = 0.05


class PeakMemory(threading.Thread):
    """The most that is held while something runs. The system keeps only the overall peak."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._process, self._stopped = psutil.Process(), threading.Event()
        self.bytes: int = self._process.memory_info().rss

    def run(self) -> None:
        while not self._stopped.wait(_INTERVAL):
            self.bytes = max(self.bytes, self._process.memory_info().rss)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self.join()
