"""The pipeline: which stages there are, and what each needs."""

from typing import Any

from tfx.components.statistics_gen.component import StatisticsGen
from tfx.components.trainer.component import Trainer
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.trainer_pb2 import EvalArgs

from nextwatch.components.evaluate.component import evaluate
from nextwatch.components.examples.component import make_examples
from nextwatch.components.gate.component import gate
from nextwatch.components.index import build_index
from nextwatch.components.ingest.component import ingest
from nextwatch.components.publish import publish
from nextwatch.components.split import split
from nextwatch.components.transform.component import transform
from nextwatch.components.validate.examples import validate_examples
from nextwatch.components.validate.logs import validate_logs
from nextwatch.components.video_stats import video_stats
from nextwatch.pipeline.beam_options import IN_PROCESS, beam_options, small_job_options
from nextwatch.schemas.inputs import Inputs
from nextwatch.schemas.output import Output
from nextwatch.schemas.settings import (
    EXAMPLES_SETTINGS,
    TRAINER_SETTINGS,
    TRANSFORM_SETTINGS,
    GateSettings,
    IngestSettings,
    ListSettings,
    Settings,
    SplitSettings,
    ValidateSettings,
)


def build_pipeline(inputs: Inputs, as_of: Any = "", until: str = "publish") -> Pipeline:
    """`as_of` is a time as text, or a parameter that a scheduler fills."""
    config, dag = inputs.config, _Dag(inputs)
    logs = dag.add("Ingest", ingest(settings=IngestSettings.json_from(config), as_of=as_of))
    window = dag.add("Split", split(**logs, settings=SplitSettings.json_from(config), as_of=as_of))
    if until != "examples":
        settings, empty = ValidateSettings.json_from(config), " ".join(inputs.empty_tables)
        dag.add("Validate", validate_logs(**window, settings=settings, empty_tables=empty))
    data = {**logs, **window}
    examples = {"candidate": dag.examples("Candidate", "candidate", data)}
    totals = {}
    if config.has_ranker:
        totals = dag.add("VideoStats", video_stats(**data, settings=Settings.json_from(config)))
        examples["ranker"] = dag.examples("Ranker", "ranker", data | totals)
    if until == "examples":
        return dag.pipeline()

    models = {stage: dag.train(stage.title(), stage, own) for stage, own in examples.items()}
    trained = {**data, **totals, **models}
    evaluation = dag.add("Evaluate", evaluate(**trained, settings=ListSettings.json_from(config)))
    judged = {**data, **evaluation, "settings": GateSettings.json_from(config)}
    verdict = dag.add("Gate", gate(**judged, candidate=models["candidate"]))

    everything = dag.examples("Refresh", "candidate", data, whole_window=True)
    refreshed = dag.train("Refresh", "candidate", everything, base_model=models["candidate"])
    index = dag.add("Index", build_index(model=refreshed))
    parts = {**trained, "candidate": refreshed, **index, **evaluation, **verdict}
    # Without Beam's options, which may hold keys.
    whole = config.model_dump_json(exclude={"beam"})
    dag.add("Publish", publish(**parts, settings=whole, as_of=as_of))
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
        settings = EXAMPLES_SETTINGS[stage].json_from(self._config)
        maker = make_examples(**data, settings=settings, stage=stage, whole_window=whole_window)
        examples = self.add(f"{name}Examples", maker)
        if not whole_window:
            statistics = StatisticsGen(**examples, exclude_splits=["train", "eval"])
            measured = self.add(f"{name}Statistics", statistics.with_beam_pipeline_args(IN_PROCESS))
            self.add(f"{name}Validator", validate_examples(**examples, **measured))
        settings = TRANSFORM_SETTINGS[stage].json_from(self._config)
        analysis = transform(**examples, settings=settings, stage=stage)
        small = small_job_options(self._config)
        graph = self.add(f"{name}Transform", analysis.with_beam_pipeline_args(small))
        return examples | graph

    def train(self, name: str, stage: str, examples: dict[str, Any], base_model: Any = None) -> Any:
        settings = TRAINER_SETTINGS[stage].json_from(self._config)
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
        return Pipeline(
            pipeline_name="nextwatch",
            pipeline_root=str(Output(self._config.output).artifacts),
            components=self._stages,
            beam_pipeline_args=beam_options(self._config),
        )
