"""The pipeline: which stages there are, and what each needs."""

import hashlib
from importlib import resources
from pathlib import Path
from typing import Any

from tfx.components.statistics_gen.component import StatisticsGen
from tfx.components.trainer.component import Trainer
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.trainer_pb2 import EvalArgs

from nextwatch.components.evaluate.component import evaluate
from nextwatch.components.examples.component import make_examples
from nextwatch.components.gate.component import gate
from nextwatch.components.index import build_index
from nextwatch.components.ingest.component import ingest
from nextwatch.components.ingest.preflight import Inputs
from nextwatch.components.publish import publish
from nextwatch.components.split import split
from nextwatch.components.transform.component import transform
from nextwatch.components.video_stats import video_stats
from nextwatch.pipeline.beam_options import beam_options, small_job_options
from nextwatch.schemas.output import Output

_FEATURE_SETTINGS = {
    "candidate": ("examples",),
    "ranker": ("ranker.history", "ranker.recent", "ranker.matches"),
}
_TRANSFORM_SETTINGS = {
    "candidate": ("candidate.vocabulary", "candidate.scaling"),
    "ranker": ("ranker.vocabulary",),
}
_TRAINER_SETTINGS = {"candidate": ("candidate", "serving.rewatch"), "ranker": ("ranker",)}
_SERVING_SETTINGS = (*_FEATURE_SETTINGS["candidate"], *_FEATURE_SETTINGS["ranker"], "serving")


def build_pipeline(
    inputs: Inputs, run_id: str, as_of: str = "", until: str = "publish"
) -> Pipeline:
    config, dag = inputs.config, _Dag(inputs)
    fingerprint = inputs.fingerprint + _code_fingerprint()
    logs = dag.add(
        "Ingest",
        ingest(settings=config.subset("shards", "max_user_events"), fingerprint=fingerprint),
    )
    window = dag.add(
        "Split", split(**logs, settings=config.subset("split", "max_rejected"), as_of=as_of)
    )
    data = {**logs, **window}
    examples = {"candidate": dag.examples("Candidate", "candidate", data)}
    totals = {}
    if config.has_ranker:
        totals = dag.add("VideoStats", video_stats(**data, settings=config.subset()))
        examples["ranker"] = dag.examples("Ranker", "ranker", data | totals)
    if until == "examples":
        return dag.pipeline()

    models = {stage: dag.train(stage.title(), stage, own) for stage, own in examples.items()}
    serving = {**data, **totals, **models, "settings": config.subset(*_SERVING_SETTINGS)}
    evaluation = dag.add("Evaluate", evaluate(**serving))
    judged = {**data, **evaluation, "settings": config.subset(*_SERVING_SETTINGS, "gate")}
    verdict = dag.add("Gate", gate(**judged, candidate=models["candidate"], run_id=run_id))

    everything = dag.examples("Refresh", "candidate", data, whole_window=True)
    refreshed = dag.train("Refresh", "candidate", everything, base_model=models["candidate"])
    index = dag.add("Index", build_index(model=refreshed))
    dag.add(
        "Publish", publish(**serving | {"candidate": refreshed}, **index, **evaluation, **verdict)
    )
    return dag.pipeline()


class _Dag:
    def __init__(self, inputs: Inputs) -> None:
        self._config = inputs.config
        self._stages: list[Any] = []

    def add(self, name: str, stage: Any) -> dict[str, Any]:
        """Returns the stage's outputs, which are named as later stages name their inputs."""
        # In a chain, so that no runner holds two stages in one machine's memory at once.
        stage.add_upstream_nodes(self._stages[-1:])
        self._stages.append(stage.with_id(name))
        return dict(stage.outputs)

    def examples(
        self, name: str, stage: str, data: dict[str, Any], whole_window: bool = False
    ) -> dict[str, Any]:
        """The TFRecords, their statistics, and TF-Transform's graph for them."""
        features = _FEATURE_SETTINGS[stage]
        settings = self._config.subset("seed", *features)
        maker = make_examples(**data, settings=settings, stage=stage, whole_window=whole_window)
        examples = self.add(f"{name}Examples", maker)
        small = small_job_options(self._config)
        if not whole_window:
            statistics = StatisticsGen(**examples, exclude_splits=["train", "eval"])
            self.add(f"{name}Statistics", statistics.with_beam_pipeline_args(small))
        settings = self._config.subset(*features, *_TRANSFORM_SETTINGS[stage])
        analysis = transform(**examples, settings=settings, stage=stage)
        graph = self.add(f"{name}Transform", analysis.with_beam_pipeline_args(small))
        return examples | graph

    def train(self, name: str, stage: str, examples: dict[str, Any], base_model: Any = None) -> Any:
        settings = self._config.subset("seed", *_FEATURE_SETTINGS[stage], *_TRAINER_SETTINGS[stage])
        trainer = Trainer(
            **examples,
            base_model=base_model,
            run_fn="nextwatch.components.trainer.run.run_fn",
            custom_config={"stage": stage, "settings": settings},
            # Validation is a slice of the training split. The hold-out is never trained by.
            eval_args=EvalArgs(splits=["train"]),
        )
        return self.add(f"{name}Trainer", trainer)["model"]

    def pipeline(self) -> Pipeline:
        output = Output(self._config.output)
        return Pipeline(
            pipeline_name="nextwatch",
            pipeline_root=str(output.artifacts),
            components=self._stages,
            enable_cache=True,
            metadata_connection_config=sqlite_metadata_connection_config(str(output.metadata)),
            beam_pipeline_args=beam_options(self._config),
        )


def _code_fingerprint() -> str:
    digest = hashlib.sha256()
    for layer in ("schemas", "features", "models", "serving", "components"):
        for file in sorted(Path(str(resources.files(f"nextwatch.{layer}"))).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()
