"""An output's two locks.

One run at a time may use it. The bundles have a lock of their own, which is held only while they
change, so that a rollback need not wait for a run.
"""

import fcntl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from nextwatch.errors import InputError
from nextwatch.storage.files import (
    bucket_of,
    children,
    is_remote,
    read_text,
    remove_file,
    storage_errors,
)

LEASE_SECONDS = 300.0
_SECONDS_BETWEEN_TRIES = 0.2

Confirm = Callable[[], None]
"""Raises unless the lock is still held. Call it before a change that others would see."""


def run_lock(output: Path) -> AbstractContextManager[Confirm]:
    """Raises at once if it is taken."""
    return _leased(output, ".locks", 0) if is_remote(output) else _flocked(output, ".lock", False)


def bundles_lock(output: Path) -> AbstractContextManager[Confirm]:
    """Waits if it is taken."""
    if is_remote(output):
        return _leased(output, ".bundles-locks", 2 * LEASE_SECONDS)
    return _flocked(output, ".bundles-lock", True)


@contextmanager
def _flocked(output: Path, name: str, wait: bool) -> Iterator[Confirm]:
    """The system drops the lock with the process, so a killed run leaves none behind."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        lock = (output / name).open("a")
    except OSError as error:
        raise InputError(f"output: cannot write to {output}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise InputError(f"output: another run is using {output}") from None
        yield lambda: None


@contextmanager
def _leased(output: Path, name: str, patience: float) -> Iterator[Confirm]:
    deadline, stopped = time.monotonic() + patience, threading.Event()
    with storage_errors(output):
        while not (lease := Lease.take(output / name)):
            if time.monotonic() >= deadline:
                raise InputError(
                    f"output: another run is using {output}, "
                    f"or was killed in the last {LEASE_SECONDS:.0f} s"
                )
            time.sleep(_SECONDS_BETWEEN_TRIES)

    def renew() -> None:
        while not stopped.wait(LEASE_SECONDS / 10):
            with suppress(Exception):  # Nine more tries follow before it runs out.
                lease.renew()

    (renewer := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield lease.confirm
    finally:
        stopped.set()
        renewer.join()
        lease.release()


class Lease:
    """A bucket cannot tell that a run was killed, so its lock is a time that the run moves on.

    Leases are numbered, and the bucket lets only one run create the next.
    """

    def __init__(self, file: Path) -> None:
        self._file, self._until = file, time.time() + LEASE_SECONDS

    @classmethod
    def take(cls, folder: Path) -> "Lease | None":
        earlier = children(folder)
        if earlier and float(read_text(earlier[-1])) > time.time():
            return None
        for old in earlier[:-2]:
            remove_file(old)
        lease = cls(folder / f"{int(earlier[-1].name) + 1 if earlier else 0:012d}")
        files, name = bucket_of(lease._file)
        try:
            files.pipe_file(name, str(lease._until).encode(), mode="create")
        except FileExistsError:
            return None
        return lease

    def confirm(self) -> None:
        if children(self._file.parent)[-1:] != [self._file] or time.time() >= self._until:
            raise InputError(
                f"output: this run lost its lock on {self._file.parent.parent}, since it could not "
                f"renew it for {LEASE_SECONDS:.0f} s. Run it again"
            )

    def renew(self) -> None:
        until = time.time() + LEASE_SECONDS
        self.confirm()
        self._file.write_bytes(str(until).encode())
        self._until = until

    def release(self) -> None:
        if time.time() < self._until:
            self._file.write_bytes(b"0")
