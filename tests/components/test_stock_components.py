"""Our examples in someone else's pipeline, before the stock StatisticsGen and Transform."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_data_validation as tfdv
import tensorflow_transform as tft
from tfx import v1 as tfx

from nextwatch.components.examples.component import make_examples
from nextwatch.components.examples.layout import SCHEMA_FILE
from nextwatch.components.examples.records import example_schema
from nextwatch.components.ingest.component import ingest
from nextwatch.components.split import split
from nextwatch.components.transform.component import transform
from nextwatch.components.transform.quantiles import BUCKETS
from nextwatch.models.networks import CANDIDATE
from nextwatch.pipeline.beam_options import IN_PROCESS, beam_options
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.settings import IngestSettings, SplitSettings
from nextwatch.schemas.summary import ExamplesSummary
from nextwatch.schemas.vocabulary import read_vocabulary
from tests.tiny_logs import Logs, event

AGES = np.linspace(0.5, 8.5, 17, dtype=np.float32)


@tf.autograph.experimental.do_not_convert
def preprocessing_fn(raw):
    tft.vocabulary(raw["label"], vocab_filename="video")
    knots = tft.quantiles(raw["example_age"], BUCKETS, epsilon=0.001)
    return {"knots": tf.tile(knots, [tf.shape(raw["label"])[0], 1])}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The one artifact of each stage. No two videos have the same number of watches."""
    folder, videos = tmp_path_factory.mktemp("stock"), np.repeat(range(40), range(1, 41))
    days = 9 * np.random.default_rng(0).random(len(videos)) ** 2
    watches = [event(f"u{n}", f"v{video}", days[n]) for n, video in enumerate(videos)]
    logs = Logs(watches, settings={"split.holdout": "1d", "shards": 1})
    config = load_config(logs.write(folder))
    (folder / SCHEMA_FILE).write_text(str(example_schema(CANDIDATE.spec(config).fields)))

    read = ingest(settings=IngestSettings.json_from(config))
    end = {"as_of": "2026-03-11", "settings": SplitSettings.json_from(config)}
    window = split(**read.outputs, **end)
    settings = CANDIDATE.examples_settings.json_from(config)
    ours = make_examples(**read.outputs, **window.outputs, network="candidate", settings=settings)
    examples, settings = ours.outputs["examples"], CANDIDATE.transform_settings.json_from(config)
    schema = tfx.components.ImportSchemaGen(str(folder / SCHEMA_FILE))
    stages = [
        *(read, window, ours, schema),
        transform(examples=examples, network="candidate", settings=settings).with_id("Ours"),
        tfx.components.StatisticsGen(examples, exclude_splits=["eval"]),
        tfx.components.Transform(
            examples,
            schema.outputs["schema"],
            preprocessing_fn=f"{__name__}.preprocessing_fn",
            materialize=False,
            disable_analyzer_cache=True,
            disable_statistics=True,
        ),
    ]
    pipeline = tfx.dsl.Pipeline(
        "theirs",
        str(folder / "root"),
        tfx.orchestration.metadata.sqlite_metadata_connection_config(str(folder / "mlmd")),
        stages,
        beam_pipeline_args=beam_options(config) + IN_PROCESS,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["pipeline"])
        tfx.orchestration.LocalDagRunner().run(pipeline)
    return lambda pattern: next(folder.glob(f"root/{pattern}/*"))


def test_stock_statistics_count_our_records(made):
    file = made("StatisticsGen/statistics") / "Split-train" / "FeatureStats.pb"
    (found,) = tfdv.load_stats_binary(str(file)).datasets
    assert found.num_examples == ExamplesSummary.read(made("*/examples")).records["train"] == 820


def test_our_vocabulary_is_that_of_tf_transform_over_the_records(made):
    theirs = tft.TFTransformOutput(str(made("Transform/transform_graph")))
    ours = read_vocabulary(made("Ours/transform_graph"), "video").to_pylist()
    assert [own.decode() for own in theirs.vocabulary_by_name("video")] == ours
    assert ours[:2] == ["v39", "v38"]


def test_our_quantiles_are_those_of_tf_transform_over_the_records(made):
    def applied(stage):
        graph = tft.TFTransformOutput(str(made(f"{stage}/transform_graph")))
        record = {"example_age": tf.train.Feature(float_list=tf.train.FloatList(value=[0]))}
        record = tf.train.Example(features=tf.train.Features(feature=record)).SerializeToString()
        history = tf.io.parse_example(
            [record] * len(AGES), {"history": tf.io.VarLenFeature(tf.string)}
        )
        texts = dict.fromkeys(("user", "label"), tf.fill([len(AGES)], "v1"))
        numbers = dict.fromkeys(("weight", "example_age"), tf.constant(AGES))
        return graph.transform_features_layer()(history | texts | numbers)

    shares = np.searchsorted(applied("Transform")["knots"][0], AGES) / BUCKETS
    assert applied("Ours")["example_age"][:, 0].numpy() == pytest.approx(shares, abs=0.02)
    assert shares[-1] - shares[0] > 0.5
