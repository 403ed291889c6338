"""One run at a time may use an output."""

import fcntl
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from nextwatch.schemas.errors import InputError
from nextwatch.schemas.storage import bucket_of, children, is_remote, reaching, remote_text

LEASE_SECONDS = 300.0


def locked(output: Path) -> AbstractContextManager[None]:
    return _leased(output) if is_remote(output) else _flocked(output)


@contextmanager
def _flocked(output: Path) -> Iterator[None]:
    """The system drops the lock with the process, so a killed run leaves none behind."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        lock = (output / ".lock").open("w")
    except OSError as error:
        raise InputError(f"output: cannot write to {output}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"output: another run is using {output}") from None
        yield


@contextmanager
def _leased(output: Path) -> Iterator[None]:
    """A bucket cannot tell that a run was killed, so its lock is a time that the run moves on."""
    with reaching(output):
        lease = _take_lease(output)
    stopped = threading.Event()

    def renew() -> None:
        while not stopped.wait(LEASE_SECONDS / 10):
            with suppress(Exception):  # Nine more tries follow before it runs out.
                lease.write_bytes(_expiry())

    (renewer := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        stopped.set()
        renewer.join()
        lease.write_bytes(b"0")


def _take_lease(output: Path) -> Path:
    """Leases are numbered, and the bucket lets only one run create the next."""
    earlier = children(output / ".locks")
    busy = InputError(
        f"output: another run is using {output}, or was killed in the last {LEASE_SECONDS:.0f} s"
    )
    if earlier and float(remote_text(earlier[-1])) > time.time():
        raise busy
    lease = output / ".locks" / f"{int(earlier[-1].name) + 1 if earlier else 0:012d}"
    files, name = bucket_of(lease)
    try:
        files.pipe_file(name, _expiry(), mode="create")
    except FileExistsError:
        raise busy from None
    for old in earlier[:-2]:
        old.unlink(missing_ok=True)
    return lease


def _expiry() -> bytes:
    return str(time.time() + LEASE_SECONDS).encode()
