"""Trains and measures variants, on examples that the pipeline made or had cached."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from nextwatch.components.trainer.network_trainer import NetworkTrainer, Trained
from nextwatch.errors import InputError
from nextwatch.evaluation.baselines import compared
from nextwatch.evaluation.holdout import Holdout
from nextwatch.evaluation.lists import Judged
from nextwatch.evaluation.ranking import RANKER, judge_ranking
from nextwatch.features.corpus import Corpus
from nextwatch.features.log_store import LogStore
from nextwatch.models.candidate.model import CandidateModel
from nextwatch.models.index import ExactIndex
from nextwatch.models.networks import NETWORKS
from nextwatch.pipeline.session import Session
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import VIDEO_SPACE, NetworkName
from nextwatch.schemas.inputs import Inputs
from nextwatch.schemas.settings import CandidateFeatures
from nextwatch.schemas.summary import MODEL, Window
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.ranking import expected_watch_time
from nextwatch.serving.sources.network import NetworkSource, user_vectors
from nextwatch.tools.ablation.experiments import MAP, POPULARITY_ERROR, SPEED, Variant
from nextwatch.tools.ablation.popularity_curve import popularity_curves
from nextwatch.tools.ablation.results import Measurement, Result

_TIMED_STEPS = 50
_TIMED_BATCH = 256
"""Small enough for the full softmax of a large catalogue to fit in memory."""


@dataclass
class AblationRunner:
    session: Session
    inputs: Inputs
    scratch: Path
    _made: dict[str, dict[str, Path]] = field(default_factory=dict)
    _training: NetworkTrainer | None = None

    def result(self, variant: Variant, seeds: int) -> Result:
        """The seeds vary the training. The examples stay those of the config's own seed."""
        config = self.inputs.config
        made = self._stages(variant.apply(config, config.seed))
        self.session.bars.start(variant.experiment)
        configs = [variant.apply(config, config.seed + seed) for seed in range(seeds)]
        result = Result(variant, [self._remembered(variant, own, made) for own in configs])
        name = ", ".join(filter(None, [variant.name, variant.series]))
        self.session.bars.finish(f"{variant.experiment}: {name}", str(result))
        return result

    def _stages(self, config: Config) -> dict[str, Path]:
        """The output of each stage up to TF-Transform."""
        key = config.examples.model_dump_json()
        if key not in self._made:
            stages = self.session.stages(
                self.inputs.model_copy(update={"config": config}), until="examples"
            )
            self._made[key] = {stage.name: stage.output for stage in stages if stage.outputs}
        return self._made[key]

    def _remembered(self, variant: Variant, config: Config, made: dict[str, Path]) -> Measurement:
        """Experiments share variants, and a stopped ablation carries on where it was."""
        graph = made[f"{variant.stage.title()}Transform"]
        settings = config.model_dump_json(include={variant.stage, "serving", "seed"})
        key = f"{variant.metric} {graph} {graph.stat().st_mtime_ns} {settings}"
        file = (
            self.session.output.ablations
            / "measured"
            / hashlib.sha256(key.encode()).hexdigest()[:20]
        )
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            draft = self.scratch / file.name
            draft.write_text(self._measure(variant, config, made).model_dump_json())
            draft.replace(file)
        return Measurement.model_validate_json(file.read_bytes())

    def _measure(self, variant: Variant, config: Config, made: dict[str, Path]) -> Measurement:
        training = self._training_of(variant.stage, config, made)
        if variant.metric == SPEED:
            small = config.candidate.model_copy(update={"batch_size": _TIMED_BATCH})
            loop, _ = training.untrained(config.model_copy(update={"candidate": small}))
            return Measurement(value=loop.speed(_TIMED_STEPS))
        trained = training.train(config)
        if variant.metric == POPULARITY_ERROR:
            return popularity_curves(_candidate(trained), training.examples)
        window = Window.read(made["Split"])
        holdout = Holdout(
            LogStore(made["Ingest"], config, window.as_of, made.get("VideoStats"), window.start),
            window,
        )
        judge = _mean_average_precision if variant.metric == MAP else _weighted_loss
        return Measurement(value=judge(trained, holdout))

    def _training_of(
        self, stage: NetworkName, config: Config, made: dict[str, Path]
    ) -> NetworkTrainer:
        """Keeps the latest, since one after another most variants use the same examples."""
        graph = made[f"{stage.title()}Transform"]
        if not self._training or self._training.graph != graph:
            examples = made[f"{stage.title()}Examples"]
            scratch = Path(mkdtemp(dir=self.scratch))
            self._training = NetworkTrainer(
                NETWORKS[stage], NETWORKS[stage].spec(config), examples, graph, scratch
            )
        return self._training


def _candidate(trained: Trained) -> CandidateModel:
    model = trained.model
    assert isinstance(model, CandidateModel)
    return model


def _mean_average_precision(trained: Trained, holdout: Holdout) -> float:
    config = holdout.store.config.require(CandidateFeatures)
    index, videos = ExactIndex(_candidate(trained).video_vectors()), trained.ids[VIDEO_SPACE]
    corpus = Corpus(videos, holdout.store.catalogue, holdout.window.as_of)
    queries = partial(user_vectors, ExportedNetwork(trained.module), config)
    funnel = Funnel(corpus, [NetworkSource(queries, index, videos, corpus)])
    if not (judged := Judged.of(holdout, partial(compared, funnel, []))):
        raise InputError("watches: there is none in the hold-out; set split.holdout or --as-of")
    return float(judged.metrics[MODEL][MAP].mean())


def _weighted_loss(trained: Trained, holdout: Holdout) -> float:
    scorer = partial(expected_watch_time, ExportedNetwork(trained.module))
    if not (quality := judge_ranking(holdout, {RANKER: scorer})):
        raise InputError(
            "impressions: no page of the hold-out has both a clicked and an unclicked one; "
            "set split.holdout, or leave impressions out"
        )
    return quality.losses[RANKER].value
