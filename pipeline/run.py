"""One run, from a config to its summary."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from nextwatch.components.ingest.preflight import preflight
from nextwatch.pipeline.terminal import ProgressBars, libraries_logging_to
from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.output import Output
from nextwatch.schemas.summary import (
    Evaluation,
    ExamplesSummary,
    IndexSummary,
    LogsSummary,
    RunSummary,
    TrainingSummary,
    Window,
)
from nextwatch.schemas.time import parse_moment, to_datetime

Until = Literal["examples", "publish"]
LOG_FILE = "run.log"
_NETWORKS = ("candidate", "ranker", "refresh")


def run_pipeline(config: Config, as_of: str = "", until: Until = "publish") -> RunSummary:
    """`as_of` is in ISO 8601, or empty for just after the last event."""
    started, clock = datetime.now(UTC), time.perf_counter()
    as_of = as_of and to_datetime(parse_moment(as_of, "--as-of")).isoformat()
    inputs, output = preflight(config), Output(config.output)
    with _locked(output):
        folder = output.runs / started.strftime("%Y%m%dT%H%M%S.%fZ")
        folder.mkdir(parents=True)
        with libraries_logging_to(folder / LOG_FILE) as console, ProgressBars(console) as bars:
            # Imported late: they take seconds, and they log as they load.
            from nextwatch.pipeline.dag import build_pipeline
            from nextwatch.pipeline.local import LocalRun

            local = LocalRun(build_pipeline(inputs, as_of, until), folder.name)
            stages = [bars.show(stage.id, local.run) for stage in local.pipeline.components]

        made = {stage.name: stage.output for stage in stages}
        examples = _by_network(made, "Examples")
        for stage, graph in _by_network(made, "Transform").items():
            output.point(output.examples(stage), examples[stage])
            output.point(output.transform(stage), graph)
        summary = RunSummary(
            folder=folder,
            started=started,
            seconds=time.perf_counter() - clock,
            stages=stages,
            signals_off=inputs.signals_off,
            logs=LogsSummary.read(made["Ingest"]),
            window=Window.read(made["Split"]),
            examples={name: ExamplesSummary.read(place) for name, place in examples.items()},
        )
        if until == "publish":
            models = _by_network(made, "Trainer")
            summary.training = {name: TrainingSummary.read(place) for name, place in models.items()}
            summary.evaluation = Evaluation.read(made["Evaluate"])
            summary.index = IndexSummary.read(made["Index"])
            summary.bundle = output.current.resolve()
        summary.write(folder)
    return summary


def _by_network(made: dict[str, Path], kind: str) -> dict[str, Path]:
    return {name: made[key] for name in _NETWORKS if (key := name.title() + kind) in made}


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
