"""The row-by-row job, then stock StatisticsGen, Transform and one epoch of Keras's `fit`.

Arguments: as for `row_by_row.py`, whose folder is the pipeline's. Prints each stage's seconds.
"""

import json
import os
import sys
import time
from datetime import datetime

import keras
import tensorflow as tf
import tensorflow_transform as tft
from row_by_row import HISTORY, write_examples
from tfx import v1 as tfx

WIDTH, NEGATIVES, BATCH = 64, 1024, 1024


def preprocessing_fn(raw):
    vocabulary = tft.vocabulary(raw["label"], top_k=1_000_000, vocab_filename="video")
    history = tf.RaggedTensor.from_value_rowids(
        tft.apply_vocabulary(raw["history"].values, vocabulary) + 1,
        raw["history"].indices[:, 0],
        raw["history"].dense_shape[0],
    )
    ages = tft.quantiles(raw["example_age"], 100, epsilon=0.001)
    return {
        "label": tft.apply_vocabulary(raw["label"], vocabulary) + 1,
        "history": history.to_tensor(shape=[None, HISTORY]),
        "example_age": tft.apply_buckets_with_interpolation(raw["example_age"], ages),
        "weight": raw["weight"],
    }


class Candidate(keras.Model):
    def __init__(self, videos):
        super().__init__()
        self.videos = videos
        self.watched = keras.layers.Embedding(videos, WIDTH)
        self.tower = keras.Sequential([keras.layers.Dense(n, "relu") for n in (256, 128, WIDTH)])
        self.table = self.add_weight(shape=(videos, WIDTH))
        self.biases = self.add_weight(shape=(videos,), initializer="zeros")

    def call(self, batch):
        vectors = self.watched(batch["history"])
        known = tf.cast(batch["history"] > 0, tf.float32)[:, :, None]
        mean = tf.reduce_sum(vectors * known, 1) / tf.maximum(tf.reduce_sum(known, 1), 1)
        users = self.tower(tf.concat([mean, batch["example_age"]], 1))
        losses = tf.nn.sampled_softmax_loss(
            self.table.value, self.biases.value, batch["label"], users, NEGATIVES, self.videos
        )
        self.add_loss(tf.reduce_mean(losses * batch["weight"][:, 0]))
        return users


def run_fn(args):
    graph = tft.TFTransformOutput(args.transform_graph_path)
    spec = graph.transformed_feature_spec()
    batches = (
        tf.data.TFRecordDataset(tf.io.gfile.glob(args.train_files), "GZIP")
        .shuffle(10_000)
        .batch(BATCH)
        .map(lambda records: tf.io.parse_example(records, spec), tf.data.AUTOTUNE)
        .prefetch(tf.data.AUTOTUNE)
    )
    model = Candidate(graph.vocabulary_size_by_name("video") + 1)
    model.compile(keras.optimizers.Adagrad(0.1))
    model.fit(batches, verbose=0)
    os.makedirs(args.serving_model_dir)  # noqa: PTH103
    model.save_weights(f"{args.serving_model_dir}/model.weights.h5")


def main(logs, out, cutoff, per_user):
    started = time.perf_counter()
    write_examples(
        logs, f"{out}/records/Split-train", datetime.fromisoformat(cutoff), int(per_user)
    )
    written = time.perf_counter()
    records = tfx.dsl.Importer(
        f"{out}/records",
        tfx.types.standard_artifacts.Examples,
        properties={"split_names": '["train"]'},
    ).with_id("Records")
    examples = records.outputs["result"]
    statistics = tfx.components.StatisticsGen(examples)
    schema = tfx.components.SchemaGen(statistics.outputs["statistics"])
    transform = tfx.components.Transform(
        examples, schema.outputs["schema"], preprocessing_fn="stock_tfx.preprocessing_fn"
    )
    trainer = tfx.components.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="stock_tfx.run_fn",
        eval_args=tfx.proto.EvalArgs(splits=["train"]),
    )
    metadata = tfx.orchestration.metadata.sqlite_metadata_connection_config(f"{out}/metadata")
    pipeline = tfx.dsl.Pipeline(
        "stock",
        f"{out}/root",
        metadata,
        [records, statistics, schema, transform, trainer],
        beam_pipeline_args=["--runner=FnApiRunner", f"--requirements_file={os.devnull}"],
    )
    tfx.orchestration.LocalDagRunner().run(pipeline)
    print(json.dumps({"examples": written - started, "the rest": time.perf_counter() - written}))


if __name__ == "__main__":
    arguments, sys.argv = sys.argv[1:], sys.argv[:1]
    main(*arguments)
