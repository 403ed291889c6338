"""What any use of the pipeline needs around it: a lock, a log file and progress bars."""

import fcntl
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nextwatch.components.ingest.preflight import Inputs
from nextwatch.pipeline.terminal import ProgressBars, libraries_logging_to
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.output import Output
from nextwatch.schemas.summary import StageRun
from nextwatch.schemas.time import parse_moment, to_datetime

LOG_FILE = "run.log"


@dataclass(frozen=True)
class Session:
    folder: Path
    bars: ProgressBars
    as_of: str

    def stages(self, inputs: Inputs, until: str) -> Iterator[StageRun]:
        """Runs the pipeline, one stage for each item taken."""
        # Imported late: they take seconds, and they log as they load.
        with _uncollected():
            from nextwatch.pipeline.dag import build_pipeline
            from nextwatch.pipeline.local import LocalRun

        run_id = new_id()
        local = LocalRun(build_pipeline(inputs, run_id, self.as_of, until), run_id)
        for stage in local.pipeline.components:
            self.bars.start(stage.id)
            done = local.run(stage.id)
            self.bars.finish(done.name, "cached" if done.cached else f"{done.seconds:.1f} s")
            yield done


@contextmanager
def open_session(output: Output, folder: Path, as_of: str) -> Iterator[Session]:
    """`as_of` is in ISO 8601, or empty for just after the last event. The log goes in `folder`."""
    as_of = as_of and to_datetime(parse_moment(as_of, "--as-of")).isoformat()
    with _locked(output):
        folder.mkdir(parents=True, exist_ok=True)
        with libraries_logging_to(folder / LOG_FILE) as console, ProgressBars(console) as bars:
            yield Session(folder, bars, as_of)


def new_id() -> str:
    """Sorts by time."""
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")


@contextmanager
def _uncollected() -> Iterator[None]:
    """Spares the garbage collector the million objects that TFX's modules keep for good."""
    if "tfx" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _locked(output: Output) -> Iterator[None]:
    """The system drops the lock with the process, so a killed run leaves none behind."""
    try:
        output.folder.mkdir(parents=True, exist_ok=True)
        lock = (output.folder / ".lock").open("w")
    except OSError as error:
        raise InputError(f"output: cannot write to {output.folder}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"output: another run is using {output.folder}") from None
        yield
