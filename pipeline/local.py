"""Runs the pipeline on this machine, one stage at a time."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ml_metadata.proto.metadata_store_pb2 import Event, Execution
from tfx.dsl.compiler.compiler import Compiler
from tfx.dsl.compiler.constants import PIPELINE_RUN_ID_PARAMETER_NAME
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import Metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter

from nextwatch.pipeline.memory import PeakMemory, release_memory
from nextwatch.schemas.summary import StageRun


@dataclass
class LocalRun:
    """TFX's local runner has no callbacks, so it is given each stage as a pipeline of its own."""

    pipeline: Pipeline
    run_id: str

    def __post_init__(self) -> None:
        self._compiled = Compiler().compile(self.pipeline)
        substitute_runtime_parameter(self._compiled, {PIPELINE_RUN_ID_PARAMETER_NAME: self.run_id})
        self._nodes = {node.pipeline_node.node_info.id: node for node in self._compiled.nodes}

    def run(self, stage: str) -> StageRun:
        started, alone = time.perf_counter(), type(self._compiled)()
        alone.CopyFrom(self._compiled)
        del alone.nodes[:]
        alone.nodes.append(self._nodes[stage])
        with _without_arguments(), PeakMemory() as memory:
            LocalDagRunner().run_with_ir(alone)
        release_memory()
        with Metadata(self.pipeline.metadata_connection_config) as metadata:
            execution = self._latest_execution(metadata.store, stage)
            return StageRun(
                name=stage,
                seconds=time.perf_counter() - started,
                cached=execution.last_known_state == Execution.CACHED,
                peak_bytes=memory.bytes,
                outputs=_outputs(metadata.store, execution),
            )

    def _latest_execution(self, store: Any, stage: str) -> Execution:
        name = f"{self.pipeline.pipeline_info.pipeline_name}.{stage}"
        context = store.get_context_by_type_and_name("node", name)
        return max(store.get_executions_by_context(context.id), key=lambda execution: execution.id)


def _outputs(store: Any, execution: Execution) -> dict[str, Path]:
    return {
        event.path.steps[0].key: Path(store.get_artifacts_by_id([event.artifact_id])[0].uri)
        for event in store.get_events_by_execution_ids([execution.id])
        if event.type == Event.OUTPUT
    }


@contextmanager
def _without_arguments() -> Iterator[None]:
    """TFX's Beam executors would read our command line as their own flags."""
    arguments, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    finally:
        sys.argv = arguments
