"""Keeps the terminal for progress, and sends what the libraries print to a file."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from nextwatch.components.progress import LOGGER
from nextwatch.schemas.storage import copy, is_remote

_STANDARD_STREAMS = (1, 2)


@contextmanager
def libraries_logging_to(file: Path | None) -> Iterator[Console]:
    """Gives a console on the real standard error. Without a file, the log is dropped.

    TensorFlow and ScaNN log from C++, so the file descriptors themselves are redirected.
    """
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.INFO
    )
    originals = [os.dup(stream) for stream in _STANDARD_STREAMS]
    with _appended(file or Path(os.devnull)) as log:
        _redirect([log.fileno()] * len(originals))
        try:
            with open(originals[-1], "w", errors="replace", closefd=False) as terminal:
                yield Console(file=terminal, highlight=False)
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
    for printed in (sys.stdout, sys.stderr):
        with suppress(OSError):  # With a full disk, the terminal must still come back.
            printed.flush()
    for stream, target in zip(_STANDARD_STREAMS, targets, strict=True):
        os.dup2(target, stream)


class ProgressBars(logging.Handler):
    """A bar for the running stage, and a line for each finished one."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._progress = Progress(
            SpinnerColumn(),
            TextColumn("{task.description:<20}"),
            BarColumn(bar_width=24),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}", style="dim", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=4,
            disable=not console.is_terminal,
        )
        self._task = self._progress.add_task("Loading TFX", total=None, note="")

    def __enter__(self) -> Self:
        self._progress.start()
        LOGGER.setLevel(logging.INFO)
        LOGGER.addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        LOGGER.removeHandler(self)
        self._progress.stop()

    def start(self, name: str) -> None:
        self._progress.remove_task(self._task)
        self._task = self._progress.add_task(name, total=None, note="")

    def finish(self, name: str, note: str) -> None:
        self._progress.console.print(f"[green]✓[/] {name:<20} [dim]{note:>8}[/]")

    def emit(self, record: logging.LogRecord) -> None:
        match record.args:
            case (int() | float() as advance, int() | float() as total, note):
                self._progress.update(self._task, advance=advance, total=total, note=note)


@contextmanager
def until_pipe_closes() -> Iterator[None]:
    """A reader that has had enough, as `head` has, is no failure."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
