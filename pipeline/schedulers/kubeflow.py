"""The pipeline as a spec for Kubeflow Pipelines and Vertex Pipelines."""

from pathlib import Path

from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as kubeflow
from tfx.orchestration.pipeline import Pipeline

from nextwatch.logs.preflight import usable
from nextwatch.pipeline.dag import build_pipeline, build_update
from nextwatch.schemas.config import Config

_Resources = PipelineDeploymentConfig.PipelineContainerSpec.ResourceSpec


def write_spec(config: Config, file: Path, image: str, accelerator: str | None) -> None:
    """Nothing is cached there, since the engine's key would not cover the files behind a path."""
    as_of = RuntimeParameter("as_of", str, default="")
    pipeline = build_pipeline(usable(config, empty={}), as_of)
    for stage in pipeline.components:
        if accelerator and stage.id.endswith("Trainer"):
            gpu = _Resources.AcceleratorConfig(resource_type=accelerator, resource_count="1")
            stage.with_platform_config(_Resources(accelerator=gpu))
    _write(pipeline, file, image)


def write_update_spec(config: Config, file: Path, image: str) -> None:
    _write(build_update(config), file, image)


def _write(pipeline: Pipeline, file: Path, image: str) -> None:
    settings = kubeflow.KubeflowV2DagRunnerConfig(default_image=image, use_pipeline_spec_2_1=True)
    kubeflow.KubeflowV2DagRunner(settings, str(file.parent), file.name).run(pipeline)
