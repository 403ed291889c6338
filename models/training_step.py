"""One step of training, for either model."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from nextwatch.models.embeddings import Batch, Lookup, embed
from nextwatch.models.model import Model
from nextwatch.models.sparse_adagrad import SparseAdagrad
from nextwatch.schemas.config import Network
from nextwatch.schemas.features import Kind

Plan = tuple[Batch, Mapping[str, Lookup]]
"""A batch with its samples, and the rows that it needs."""


class Stepper:
    """Trains the network with Adam, and the rows that each batch touches with Adagrad."""

    def __init__(self, model: Model, example: Batch, settings: Network, seed: int) -> None:
        """`example` is any batch, from which the layers learn their shapes."""
        self.model, self._settings = model, settings
        model.outputs(model.inputs(example))
        self._weights = model.network.trainable_variables
        self._dense = keras.optimizers.Adam(beta_2=0.99)
        self._dense.build(self._weights)
        self.sparse = SparseAdagrad(model.embeddings.tables)
        self._random = tf.random.Generator.from_seed(seed)
        # With any number of examples and bags of any width, so that each is traced only once.
        bags = {feature.name for feature in model.features if feature.kind is Kind.BAG}
        examples = {
            name: tf.TensorSpec([None, None] if name in bags else [None, *v.shape[1:]], v.dtype)
            for name, v in example.items()
        }
        steps = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.float32)]
        self.train = tf.function(self._train, [examples, *steps], autograph=False)
        self.loss = tf.function(
            self._loss, [examples, tf.TensorSpec([], tf.float64)], autograph=False
        )

    @property
    def variables(self) -> list[tf.Variable]:
        """Everything that is learned."""
        return [*self._weights, *self.model.embeddings.tables.values()]

    def _train(self, examples: Batch, batches: tf.Tensor, paces: tf.Tensor) -> tf.Tensor:
        """A step for each row of `batches` [steps, batch], which index `examples`.

        `paces` [steps] scale the learning rates. Returns the mean loss. The loop is in the graph,
        so Python runs once for all the steps.
        """

        model, last = self.model, tf.size(paces) - 1

        def plan(step: tf.Tensor) -> Plan:
            batch = {name: tf.gather(values, batches[step]) for name, values in examples.items()}
            batch = dict(model.with_samples(batch, self._random.uniform([], dtype=tf.float64)))
            return batch, model.embeddings.locate(model.training_features, batch)

        def body(step: tf.Tensor, total: tf.Tensor, planned: Plan) -> tuple[object, ...]:
            # The next plan needs no weight, so another core makes it during this step.
            following = plan(tf.minimum(step + 1, last))
            return step + 1, total + self._step(*planned, paces[step]), following

        _, total, _ = tf.while_loop(lambda step, *_: step <= last, body, (0, 0.0, plan(0)))
        return total / tf.cast(tf.size(batches), tf.float32)

    def _step(self, batch: Batch, lookups: Mapping[str, Lookup], pace: tf.Tensor) -> tf.Tensor:
        model, features = self.model, self.model.training_features
        rows = model.embeddings.gather(lookups)
        vectors: Mapping[str, tf.Tensor] = {space: rows[space].vectors for space in rows}
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            loss = tf.reduce_sum(model.losses(batch, embed(features, batch, rows), training=True))
        dense, sparse = tape.gradient(loss, (self._weights, vectors))
        self._dense.learning_rate.assign(pace * self._settings.learning_rate)
        self._dense.apply(dense, self._weights)
        for space, gradients in sparse.items():
            self.sparse.apply(space, rows[space], gradients, pace * self._settings.embedding_rate)
        return loss

    def _loss(self, batch: Batch, offset: tf.Tensor) -> tf.Tensor:
        """The summed loss of a batch, which is the same for the same weights and offset."""
        model, features = self.model, self.model.training_features
        batch = model.with_samples(batch, offset)
        inputs = embed(features, batch, model.embeddings.read(features, batch))
        return tf.reduce_sum(model.losses(batch, inputs, training=False))
