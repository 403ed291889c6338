"""Shows how far a run is, on a terminal or in a notebook."""

import logging
import time
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from nextwatch.progress import LOGGER

_REFRESHES_PER_SECOND = 4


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
            refresh_per_second=_REFRESHES_PER_SECOND,
            disable=not console.is_terminal,
        )
        self._task = self._progress.add_task("Loading TFX", total=None, note="")

    @staticmethod
    def on(console: Console) -> "ProgressBars":
        return (_InNotebook if console.is_jupyter else ProgressBars)(console)

    def __enter__(self) -> Self:
        self._progress.start()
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


class _InNotebook(ProgressBars):
    """One line that is rewritten. Rich's live display there needs widgets, which many lack."""

    def __init__(self, console: Console) -> None:
        from IPython.display import DisplayHandle

        super().__init__(console)
        self._line: Any = DisplayHandle()
        self._line.display({"text/plain": "Loading TFX"}, raw=True)
        self._done, self._shown_at = 0, 0.0

    def __enter__(self) -> Self:
        from apache_beam.runners.interactive.interactive_environment import current_env
        from IPython.utils.capture import capture_output

        # At its first use in a notebook, Beam displays a script that loads jQuery from the web.
        with capture_output():
            current_env()
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._show(f"{self._done} stages done")

    def start(self, name: str) -> None:
        super().start(name)
        self._show(f"{self._done} stages done; {name}")

    def finish(self, name: str, note: str) -> None:
        self._done += 1

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        if time.monotonic() - self._shown_at > 1 / _REFRESHES_PER_SECOND:
            (task,) = self._progress.tasks
            state = f"{task.description} {task.percentage:.0f}% {task.fields['note']}"
            self._show(f"{self._done} stages done; {state}")

    def _show(self, text: str) -> None:
        self._shown_at = time.monotonic()
        self._line.update({"text/plain": text}, raw=True)
