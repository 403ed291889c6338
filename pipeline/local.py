"""Runs the pipeline on this machine, one stage at a time."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from ml_metadata.proto.metadata_store_pb2 import Execution
from tfx.dsl.compiler.compiler import Compiler
from tfx.dsl.compiler.constants import PIPELINE_RUN_ID_PARAMETER_NAME
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable import launcher
from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter

from nextwatch.components.tfx_storage import register_buckets
from nextwatch.pipeline.memory import PeakMemory
from nextwatch.pipeline.metadata import Metadata
from nextwatch.schemas.inputs import Inputs
from nextwatch.schemas.storage import remove_tree
from nextwatch.schemas.summary import StageRun
from nextwatch.serving.memory import release_memory
from nextwatch.storage.inventory import claim, remove_artifact, take_inventory


class LocalRun:
    """TFX's local runner has no callbacks, so it is given each stage as a pipeline of its own."""

    def __init__(self, pipeline: Pipeline, run_id: str, inputs: Inputs, metadata: Metadata) -> None:
        register_buckets()
        pipeline.enable_cache, pipeline.metadata_connection_config = True, metadata.connection
        self._run_id, self._inputs, self._metadata = run_id, inputs, metadata
        self._compiled = Compiler().compile(pipeline)
        substitute_runtime_parameter(self._compiled, {PIPELINE_RUN_ID_PARAMETER_NAME: run_id})
        self._nodes = {node.pipeline_node.node_info.id: node for node in self._compiled.nodes}

    def run(self, stage: str, cache_key: str) -> StageRun:
        started, metadata, alone = time.perf_counter(), self._metadata, type(self._compiled)()
        alone.CopyFrom(self._compiled)
        del alone.nodes[:]
        alone.nodes.append(self._nodes[stage])
        parameters = alone.nodes[0].pipeline_node.parameters.parameters
        parameters["cache_key"].field_value.string_value = cache_key
        metadata.sweep(stage)
        home, number = metadata.output.artifacts / stage, str(metadata.next_execution())
        claimed = [home / key / number for key in alone.nodes[0].pipeline_node.outputs.outputs]
        for folder in claimed:
            claim(folder)
        with _confined(), PeakMemory() as memory:
            LocalDagRunner().run_with_ir(alone)
        execution = metadata.execution(self._run_id, stage)
        outputs = metadata.outputs(execution)
        if outputs.keys() != set(alone.nodes[0].pipeline_node.outputs.outputs):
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


@contextmanager
def _confined() -> Iterator[None]:
    """TFX would read our command line as Beam flags, and open a port that no executor calls."""
    with (
        patch.object(sys, "argv", sys.argv[:1]),
        patch.object(launcher, "execution_watcher"),
        patch.object(launcher, "portpicker"),
    ):
        yield
