"""Keeps the terminal for progress, and sends what the libraries print to a file."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from rich.console import Console

from nextwatch.storage.files import copy, is_remote

_STANDARD_STREAMS = (1, 2)
_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


@contextmanager
def libraries_logging_to(file: Path | None) -> Iterator[Console]:
    """Gives a console on the real standard error. Without a file, the log is dropped.

    TensorFlow and ScaNN log from C++, so the file descriptors themselves are redirected.
    Afterwards the caller's streams and logging are as they were.
    """
    shown, originals = sys.stderr, [os.dup(stream) for stream in _STANDARD_STREAMS]
    with _appended(file or Path(os.devnull)) as log, _python_logging():
        _redirect([log.fileno()] * len(originals))
        try:
            with (
                open(originals[-1], "w", errors="replace", closefd=False) as terminal,
                # A notebook's streams do not go by way of the descriptors.
                redirect_stdout(sys.__stdout__),
                redirect_stderr(sys.__stderr__),
            ):
                yield Console(file=terminal if shown is sys.__stderr__ else shown, highlight=False)
        except Exception as error:
            if file:
                logging.exception("Stopped")
                error.add_note(f"The full log is in {file}")
            raise
        finally:
            _redirect(originals)
            for original in originals:
                os.close(original)


@contextmanager
def _python_logging() -> Iterator[None]:
    root = logging.getLogger()
    handlers, level = root.handlers, root.level
    root.handlers = [logging.StreamHandler(sys.__stderr__)]
    root.handlers[0].setFormatter(logging.Formatter(_FORMAT))
    root.setLevel(logging.INFO)
    try:
        yield
    finally:
        root.handlers = handlers
        root.setLevel(level)


@contextmanager
def _appended(file: Path) -> Iterator[IO[bytes]]:
    """A bucket gets the log at the end, however that comes."""
    if not is_remote(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as log:
            yield log
        return
    with NamedTemporaryFile() as log:
        try:
            yield log
        finally:
            copy(Path(log.name), file)


def _redirect(targets: list[int]) -> None:
    for printed in filter(None, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        with suppress(OSError):  # With a full disk, the terminal must still come back.
            printed.flush()
    for stream, target in zip(_STANDARD_STREAMS, targets, strict=True):
        os.dup2(target, stream)
