"""Runs the pipeline on this machine, one stage at a time."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ml_metadata.proto.metadata_store_pb2 import Execution
from tfx.dsl.compiler.compiler import Compiler
from tfx.dsl.compiler.constants import PIPELINE_RUN_ID_PARAMETER_NAME
from tfx.orchestration.local import runner_utils
from tfx.orchestration.metadata import Metadata as TfxMetadata
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable.launcher import Launcher
from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter

from nextwatch.components.tfx_storage import register_buckets
from nextwatch.pipeline.memory import PeakMemory
from nextwatch.runs.metadata import Metadata
from nextwatch.schemas.inputs import Inputs
from nextwatch.schemas.summary import StageRun
from nextwatch.serving.memory import release_memory
from nextwatch.storage.files import remove_tree
from nextwatch.storage.inventory import claim, remove_artifact, take_inventory


class LocalRun:
    """TFX's local runner has no callbacks, so each stage is given to its launcher in turn."""

    def __init__(self, pipeline: Pipeline, run_id: str, inputs: Inputs, metadata: Metadata) -> None:
        register_buckets()
        pipeline.enable_cache, pipeline.metadata_connection_config = True, metadata.connection
        self._run_id, self._inputs, self._metadata = run_id, inputs, metadata
        self._compiled = Compiler().compile(pipeline)
        substitute_runtime_parameter(self._compiled, {PIPELINE_RUN_ID_PARAMETER_NAME: run_id})
        self._nodes = {n.pipeline_node.node_info.id: n.pipeline_node for n in self._compiled.nodes}

    def run(self, stage: str, cache_key: str) -> StageRun:
        started, metadata, node = time.perf_counter(), self._metadata, self._nodes[stage]
        node.parameters.parameters["cache_key"].field_value.string_value = cache_key

        metadata.sweep(stage)
        home, number = metadata.output.artifacts / stage, str(metadata.next_execution())
        claimed = [home / key / number for key in node.outputs.outputs]
        for folder in claimed:
            claim(folder)
        with _without_arguments(), PeakMemory() as memory:
            self._launcher(node).launch()
        execution = metadata.execution(self._run_id, stage)
        outputs = metadata.outputs(execution)
        if outputs.keys() != set(node.outputs.outputs):
            # TFX takes that for a stage which is not needed, and passes over it.
            raise RuntimeError(f"{stage} found no inputs in ML Metadata; start a new run")
        if not (cached := execution.last_known_state == Execution.CACHED):
            release_memory()
            if stage == "Ingest":
                metadata.record_inputs(execution, self._inputs.files)
            # Last, so that a kill before it leaves a stage that the next run does again.
            for artifact in outputs.values():
                take_inventory(artifact)
        for folder in set(claimed) - set(outputs.values()):
            remove_artifact(folder)
        metadata.save()
        remove_tree(home / ".system")  # TFX's scratch space.
        return StageRun(
            name=stage,
            seconds=time.perf_counter() - started,
            cached=cached,
            peak_bytes=memory.bytes,
            outputs=outputs,
        )

    def _launcher(self, node: Any) -> Launcher:
        deployment = runner_utils.extract_local_deployment_config(self._compiled)
        return _PortlessLauncher(
            pipeline_node=node,
            mlmd_connection=TfxMetadata(self._metadata.connection),
            pipeline_info=self._compiled.pipeline_info,
            pipeline_runtime_spec=self._compiled.runtime_spec,
            executor_spec=runner_utils.extract_executor_spec(deployment, node.node_info.id),
        )


class _PortlessLauncher(Launcher):
    """The stock one opens a port for remote executors whenever it sees an operator."""

    def __init__(self, **node: Any) -> None:
        super().__init__(**node)
        self._operator = vars(self)["_executor_operator"]
        self._executor_operator = None

    def _run_executor(self, execution_info: Any) -> Any:
        self._executor_operator = self._operator
        return super()._run_executor(execution_info)


@contextmanager
def _without_arguments() -> Iterator[None]:
    """TFX would read our command line as Beam's flags."""
    given, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    finally:
        sys.argv = given
