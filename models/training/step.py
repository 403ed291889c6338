"""One step of training, for either model."""

from collections.abc import Mapping, Sequence

import keras
import tensorflow as tf

from nextwatch.models.layers.embeddings import Batch, Lookup, Rows, embed
from nextwatch.models.model import Model
from nextwatch.models.training.devices import strategy, training_devices
from nextwatch.models.training.sparse_adagrad import RowGradients, SparseAdagrad, joined
from nextwatch.schemas.features import Kind
from nextwatch.schemas.sections import NetworkSettings

Plan = tuple[Batch, Mapping[str, Lookup]]
"""A batch with its samples, and the rows that it needs."""


class TrainingStep:
    """Trains the network with Adam, and the rows that each batch touches with Adagrad.

    With several `devices`, each takes an equal part of every batch, and the gradients are summed.
    """

    def __init__(
        self,
        model: Model,
        example: Batch,
        settings: NetworkSettings,
        seed: int,
        devices: Sequence[str] = (),
    ) -> None:
        """`example` is any batch, from which the layers learn their shapes."""
        self.model, self._settings = model, settings
        self.devices = devices or training_devices("auto")
        self._strategy = strategy(self.devices)
        model.outputs(model.inputs(example))
        self._weights = model.layers.trainable_variables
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

        def plan(step: tf.Tensor) -> list[Plan]:
            offset, plans = self._random.uniform([], dtype=tf.float64), list[Plan]()
            for part in range(len(self.devices)):
                rows = batches[step, part :: len(self.devices)]
                batch = {name: tf.gather(values, rows) for name, values in examples.items()}
                batch = dict(model.with_samples(batch, offset))
                plans.append((batch, model.embeddings.locate(model.training_features, batch)))
            return plans

        def body(step: tf.Tensor, total: tf.Tensor, planned: list[Plan]) -> tuple[object, ...]:
            # The next plan needs no weight, so another core makes it during this step.
            following = plan(tf.minimum(step + 1, last))
            return step + 1, total + self._step(planned, paces[step]), following

        with tf.device(self.devices[0]):
            _, total, _ = tf.while_loop(lambda step, *_: step <= last, body, (0, 0.0, plan(0)))
        return total / tf.cast(tf.size(batches), tf.float32)

    def _step(self, plans: Sequence[Plan], pace: tf.Tensor) -> tf.Tensor:
        rows = [self.model.embeddings.gather(lookups) for _, lookups in plans]

        def on_replica() -> tuple[object, ...]:
            replica = tf.get_static_value(
                tf.distribute.get_replica_context().replica_id_in_sync_group
            )
            return self._gradients(plans[replica][0], rows[replica])

        results = self._strategy.run(tf.autograph.experimental.do_not_convert(on_replica))
        losses, dense, sparse = zip(
            *self._strategy.experimental_local_results(results), strict=True
        )
        self._dense.learning_rate.assign(pace * self._settings.learning_rate)
        self._dense.apply([tf.add_n(own) for own in zip(*dense, strict=True)], self._weights)
        for space in rows[0]:
            parts = [
                RowGradients(own[space].lookup.ids, own[space].vectors, gradients[space])
                for own, gradients in zip(rows, sparse, strict=True)
            ]
            self.sparse.apply(space, joined(parts), pace * self._settings.embedding_rate)
        return tf.add_n(losses)

    def _gradients(self, batch: Batch, rows: Mapping[str, Rows]) -> tuple[object, ...]:
        """The summed loss, and its gradients for the network's weights and for the rows."""
        model, features = self.model, self.model.training_features
        vectors = {space: rows[space].vectors for space in rows}
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            loss = tf.reduce_sum(model.losses(batch, embed(features, batch, rows), training=True))
        return loss, *tape.gradient(loss, (self._weights, vectors))

    def _loss(self, batch: Batch, offset: tf.Tensor) -> tf.Tensor:
        """The summed loss of a batch, which is the same for the same weights and offset."""
        model, features = self.model, self.model.training_features
        batch = model.with_samples(batch, offset)
        inputs = embed(features, batch, model.embeddings.read(features, batch))
        return tf.reduce_sum(model.losses(batch, inputs, training=False))
