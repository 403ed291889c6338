"""The candidate network in TensorFlow Recommenders, trained on nextwatch's records.

Arguments: the folder of records, the vocabulary's file, and the epochs. Prints examples/s.
"""

import json
import os
import sys
import time

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras

WIDTH, HISTORY, BATCH = 64, 50, 1024
FEATURES = {
    "label": tf.io.FixedLenFeature([], tf.string),
    "history": tf.io.RaggedFeature(tf.string),
}


class Candidate(tfrs.Model):
    def __init__(self, videos):
        super().__init__()
        self.watched = keras.layers.Embedding(videos, WIDTH)
        self.tower = keras.Sequential([keras.layers.Dense(n, "relu") for n in (256, 128, WIDTH)])
        self.videos = keras.layers.Embedding(videos, WIDTH)
        self.task = tfrs.tasks.Retrieval()

    def compute_loss(self, batch, training=False):
        history = batch["history"]
        mean = tf.math.divide_no_nan(
            tf.reduce_sum(self.watched(history), axis=1),
            tf.cast(history.row_lengths(), tf.float32)[:, None],
        )
        return self.task(self.tower(mean), self.videos(batch["label"]), compute_metrics=False)


def main(records, vocabulary, epochs):
    started = time.perf_counter()
    look_up = keras.layers.StringLookup(vocabulary=vocabulary)

    def prepare(records):
        return {name: look_up(ids) for name, ids in tf.io.parse_example(records, FEATURES).items()}

    batches = (
        tf.data.TFRecordDataset(tf.io.gfile.glob(f"{records}/*"), "GZIP")
        .batch(BATCH, drop_remainder=True)
        .map(prepare, tf.data.AUTOTUNE)
        .cache()
        .shuffle(100)
        .prefetch(tf.data.AUTOTUNE)
    )
    model = Candidate(look_up.vocabulary_size())
    # The newer optimisers write to every row of a table.
    model.compile(optimizer=keras.optimizers.legacy.Adagrad(0.1))
    model.fit(batches, epochs=int(epochs), verbose=0)
    examples = int(model.optimizer.iterations) * BATCH
    print(json.dumps({"examples per second": examples / (time.perf_counter() - started)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
