"""The pipeline's jobs without TFX around them, each run on real Beam when first needed."""

from functools import cached_property

import apache_beam as beam
import pyarrow as pa
import tensorflow as tf
from apache_beam.options.pipeline_options import PipelineOptions

from nextwatch.components.examples.encoding import encode
from nextwatch.components.examples.job import ExampleJob
from nextwatch.components.examples.layout import split_files
from nextwatch.components.examples.records import feature_spec
from nextwatch.components.ingest.job import ingest_logs
from nextwatch.components.sources import SourcesJob
from nextwatch.components.split import choose_window
from nextwatch.components.trainer.network_trainer import NetworkTrainer
from nextwatch.components.transform.component import analyse
from nextwatch.components.transform.preprocessing import Preprocessing, network_batch
from nextwatch.components.video_stats import write_video_stats
from nextwatch.features.log_store import LogStore
from nextwatch.logs.preflight import preflight
from nextwatch.models.networks import NETWORKS
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.features import Kind
from nextwatch.schemas.time import to_datetime
from nextwatch.serving.sources.stored import StoredSources
from nextwatch.tools.inspection.records import Selection
from nextwatch.tools.inspection.transformed import raw_and_transformed


class Jobs:
    def __init__(self, config_file, as_of=None, workers=1):
        self.config = preflight(load_config(config_file)).config
        self._as_of, self._workers = as_of, workers

    @cached_property
    def summary(self):
        as_of = to_datetime(self._as_of).isoformat() if self._as_of else ""
        return ingest_logs(self.pipeline(), self.config, self.folder("logs"), as_of)

    @cached_property
    def window(self):
        return choose_window(self.pipeline(), self._store(), self.folder("window"))

    @cached_property
    def store(self):
        if not self.config.has_ranker:
            return self._store()
        write_video_stats(self.pipeline(), self._store(), self.folder("stats"))
        return self._store(self.folder("stats"))

    def folder(self, name):
        (self.config.output / name).mkdir(parents=True, exist_ok=True)
        return self.config.output / name

    def files(self, stage, split="train", whole_window=False):
        folder = self.folder(f"{stage}-whole" if whole_window else stage)
        if not any(folder.iterdir()):
            ExampleJob(NETWORKS[stage], self.store, self.window, folder, whole_window).run(
                self.pipeline()
            )
        return split_files(folder, split)

    def records(self, stage, split="train", whole_window=False):
        return records_in(self.files(stage, split, whole_window))

    def training(self, stage, whole_window=False):
        """Runs TF-Transform, which takes seconds: share the result."""
        network, graph = NETWORKS[stage], self.folder(f"{stage}-{whole_window}-graph")
        files = self.files(stage, whole_window=whole_window)
        analyse(self.pipeline(), Preprocessing(network, self.config), files[0].parents[1], graph)
        return NetworkTrainer(
            network,
            network.spec(self.config),
            files[0].parents[1],
            graph,
            self.folder(f"{graph.name}-scratch"),
        )

    def counts(self, whole_window=False):
        """The folder of the counted sources."""
        folder = self.folder(f"sources-{whole_window}")
        if not any(folder.iterdir()):
            SourcesJob(self.store, self.window, folder, whole_window).run(self.pipeline())
        return folder

    def counted(self, *names, whole_window=False):
        """The corpus, and the sources of those names."""
        stored = StoredSources(self.counts(whole_window), self.store.catalogue)
        return (corpus := stored.corpus()), stored.counted(names, corpus, self.config)

    def _store(self, stats=None):
        after_last_event = self.summary.last_event + 1
        end = self._as_of or after_last_event
        return LogStore(self.folder("logs"), self.config, end, stats, self.config.split.start(end))

    def pipeline(self):
        options = ["--runner=FnApiRunner", f"--direct_num_workers={self._workers}"]
        return beam.Pipeline(options=PipelineOptions(options))


def records_in(files, graph=None):
    """By user, and in each user's order of time."""
    records = Selection(files).records()
    if graph:
        records = (raw | own for raw, own in raw_and_transformed(Selection(files), graph))
    return sorted(records, key=lambda record: record["user"])


def transformed(training, name, values):
    """What TF-Transform's graph makes of some values of one field, with the others missing."""
    types = {Kind.ID: pa.string(), Kind.NUMBER: pa.float32()}
    missing = {Kind.ID: "", Kind.NUMBER: float("nan")}
    columns = {
        field.name: pa.array(
            values if field.name == name else [missing.get(field.kind, [])] * len(values),
            types.get(field.kind, pa.large_list(pa.string())),
        )
        for field in training.spec.fields
    }
    raw = tf.io.parse_example(encode(columns).to_pylist(), feature_spec(training.spec.fields))
    return network_batch(training.transform_layer(raw))[name].numpy()
