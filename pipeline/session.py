"""What any use of the pipeline needs around it: a lock, a log file and progress bars."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nextwatch.bundles.output import Output
from nextwatch.errors import InputError
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.pipeline.progress_bars import ProgressBars
from nextwatch.schemas.inputs import Inputs
from nextwatch.schemas.summary import StageRun
from nextwatch.schemas.time import parse_moment, to_datetime
from nextwatch.storage.locks import Confirm, run_lock
from nextwatch.storage.privacy import masked


@dataclass(frozen=True)
class Session:
    output: Output
    bars: ProgressBars
    as_of: str
    confirm_lock: Confirm

    def stages(
        self,
        inputs: Inputs,
        until: str,
        run_id: str = "",
        done: Sequence[StageRun] = (),
        only: str = "",
    ) -> Iterator[StageRun]:
        """Runs the stages that are not `done` yet, or `only` one, a stage for each item taken."""
        # Imported late: they take seconds, and they log as they load.
        with _uncollected():
            from nextwatch.models.training.devices import training_device
            from nextwatch.pipeline.cache_keys import cache_key
            from nextwatch.pipeline.dag import build_pipeline
            from nextwatch.pipeline.local import LocalRun
            from nextwatch.runs.metadata import open_metadata

        if not only:
            # Before Transform hides the GPUs, and so that their absence shows before any work.
            device = inputs.config.device
            training_device("auto" if device == "gpu" and until != "publish" else device)
        pipeline, run_id = build_pipeline(inputs, self.as_of, until), run_id or new_id()
        finished = {stage.name: stage for stage in done}
        waiting = [stage for stage in pipeline.components if stage.id not in finished]
        if only in [stage.id for stage in waiting[1:]]:
            raise InputError(f"{only} cannot run before {waiting[0].id}")
        with open_metadata(self.output, self.confirm_lock) as metadata:
            local = LocalRun(pipeline, run_id, inputs, metadata)
            for stage in [stage for stage in waiting if only in ("", stage.id)]:
                self.bars.start(stage.id)
                own = local.run(stage.id, cache_key(stage, inputs, run_id, finished))
                self.bars.finish(own.name, "cached" if own.cached else f"{own.seconds:.1f} s")
                finished[own.name] = own
                yield own


@contextmanager
def open_session(inputs: Inputs, log: Path, as_of: str) -> Iterator[Session]:
    output = Output(inputs.config.output)
    with (
        masked(inputs.umask, *output.private_parts),
        run_lock(output.folder) as confirm,
        libraries_logging_to(log) as console,
        ProgressBars.on(console) as bars,
    ):
        yield Session(output, bars, as_of, confirm)


def checked_as_of(text: str) -> str:
    """In one spelling, for the cache. Empty stands for just after the last event."""
    return text and to_datetime(parse_moment(text, "--as-of")).isoformat()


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
