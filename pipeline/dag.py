"""The pipeline: which stages there are, and what each needs."""

from typing import Any

from tfx.components.statistics_gen.component import StatisticsGen
from tfx.components.trainer.component import Trainer
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.trainer_pb2 import EvalArgs

from nextwatch.bundles.output import Output
from nextwatch.components.blend import learn_blend
from nextwatch.components.evaluate.component import evaluate
from nextwatch.components.examples.component import make_examples
from nextwatch.components.gate.component import gate
from nextwatch.components.index import build_index
from nextwatch.components.ingest.component import ingest
from nextwatch.components.publish import publish
from nextwatch.components.resolve import resolve_bundle
from nextwatch.components.sources import count_sources
from nextwatch.components.split import split
from nextwatch.components.transform.component import transform
from nextwatch.components.update import update_bundle
from nextwatch.components.validate.examples import validate_examples
from nextwatch.components.validate.logs import validate_logs
from nextwatch.components.video_stats import video_stats
from nextwatch.models.network import Network
from nextwatch.models.networks import CANDIDATE, RANKER
from nextwatch.pipeline.beam_options import IN_PROCESS, beam_options, small_job_options
from nextwatch.schemas.config import Config
from nextwatch.schemas.inputs import Inputs
from nextwatch.schemas.settings import (
    BlendSettings,
    GateSettings,
    IngestSettings,
    InOutput,
    ListSettings,
    Settings,
    SourceSettings,
    SplitSettings,
    ValidateSettings,
)
from nextwatch.serving.sources import counted_sources
from nextwatch.storage.files import is_file


def build_pipeline(inputs: Inputs, as_of: Any = "", until: str = "publish") -> Pipeline:
    """`as_of` is a time as text, or a parameter that a scheduler fills."""
    config, dag = inputs.config, _Dag(inputs)
    counted_sources(config.serving.sources)  # A wrong name must not wait for the training to end.
    # Named only where it may exist, so that a moved output finds its stages cached.
    file, settings = Output(config.output).forgotten, IngestSettings.json_from(config)
    forgotten = str(file) if not isinstance(as_of, str) or is_file(file) else ""
    logs = dag.add("Ingest", ingest(settings=settings, as_of=as_of, forgotten=forgotten))
    settings, has_blend = SplitSettings.json_from(config), config.serving.has_blend
    window = dag.add("Split", split(**logs, settings=settings, as_of=as_of, has_blend=has_blend))
    in_output = InOutput.json_from(config)
    if until != "examples":
        live = dag.add("LiveBundle", resolve_bundle(settings=in_output))["bundle"]
        settings, empty = ValidateSettings.json_from(config), " ".join(inputs.empty_tables)
        dag.add(
            "Validate", validate_logs(**window, live=live, settings=settings, empty_tables=empty)
        )

    data = {**logs, **window}
    examples: dict[Network, Any] = {CANDIDATE: dag.examples("Candidate", CANDIDATE, data)}
    totals = {}
    if config.has_ranker:
        totals = dag.add("VideoStats", video_stats(**data, settings=Settings.json_from(config)))
        examples[RANKER] = dag.examples("Ranker", RANKER, data | totals)
    if until == "examples":
        return dag.pipeline()

    base = dag.add("BaseBundle", resolve_bundle(**window, settings=in_output))["bundle"]
    models = {own.name: dag.train(own.name.title(), own, examples[own], base) for own in examples}
    counting = SourceSettings.json_from(config)
    lists = {"candidate": models["candidate"]}
    lists |= dag.add("Sources", count_sources(**data, settings=counting))
    if has_blend:
        settings = BlendSettings.json_from(config)
        lists |= dag.add("Blend", learn_blend(**data, **lists, settings=settings))
    trained = {**data, **totals, **models, **lists}
    evaluation = dag.add("Evaluate", evaluate(**trained, settings=ListSettings.json_from(config)))
    judged = {**data, **evaluation, "live": live, "settings": GateSettings.json_from(config)}
    verdict = dag.add("Gate", gate(**judged, **lists))

    everything = dag.examples("Refresh", CANDIDATE, data, whole_window=True)
    refreshed = dag.train("Refresh", CANDIDATE, everything, models["candidate"], refresh=True)
    index = dag.add("Index", build_index(model=refreshed))
    parts = {**trained, "candidate": refreshed, **index, **evaluation, **verdict}
    if has_blend:
        recount = count_sources(**data, settings=counting, whole_window=True)
        parts |= dag.add("RefreshSources", recount)
    # Without Beam's options, which may hold keys.
    whole = config.model_dump_json(exclude={"beam"})
    dag.add("Publish", publish(**parts, settings=whole, as_of=as_of))
    return dag.pipeline()


def build_update(config: Config) -> Pipeline:
    dag = _Dag(Inputs(config=config))
    dag.add("Update", update_bundle(settings=config.model_dump_json(exclude={"beam"})))
    return dag.pipeline("nextwatch-update")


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
        self, name: str, network: Network, data: dict[str, Any], whole_window: bool = False
    ) -> dict[str, Any]:
        """The TFRecords, their statistics, and TF-Transform's graph for them."""
        settings = network.examples_settings.json_from(self._config)
        maker = make_examples(
            **data, settings=settings, network=network.name, whole_window=whole_window
        )
        examples = self.add(f"{name}Examples", maker)
        if not whole_window:
            statistics = StatisticsGen(**examples, exclude_splits=["train", "eval"])
            measured = self.add(f"{name}Statistics", statistics.with_beam_pipeline_args(IN_PROCESS))
            self.add(f"{name}Validator", validate_examples(**examples, **measured))
        settings = network.transform_settings.json_from(self._config)
        analysis = transform(**examples, settings=settings, network=network.name)
        small = small_job_options(self._config)
        graph = self.add(f"{name}Transform", analysis.with_beam_pipeline_args(small))
        return examples | graph

    def train(
        self,
        name: str,
        network: Network,
        examples: dict[str, Any],
        base_model: Any,
        refresh: bool = False,
    ) -> Any:
        settings = network.trainer_settings.json_from(self._config)
        trainer = Trainer(
            **examples,
            base_model=base_model,
            run_fn="nextwatch.components.trainer.run.run_fn",
            custom_config={"network": network.name, "settings": settings, "refresh": refresh},
            # Validation is a slice of the training split. The hold-out is never trained by.
            eval_args=EvalArgs(splits=["train"]),
        )
        return self.add(f"{name}Trainer", trainer)["model"]

    def pipeline(self, name: str = "nextwatch") -> Pipeline:
        return Pipeline(
            pipeline_name=name,
            pipeline_root=str(Output(self._config.output).artifacts),
            components=self._stages,
            beam_pipeline_args=beam_options(self._config),
        )
