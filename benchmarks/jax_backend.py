"""A backend for the product's training step, for machines that have JAX and no TensorFlow."""

import jax
import keras
import numpy as np


class JaxBackend:
    def __init__(self, platform: str, precision: str = "float32") -> None:
        self._device = jax.devices(platform)[0]
        self.name, self.precision = f"JAX on {self._device.device_kind}", precision

    def put(self, arrays):
        return jax.device_put(arrays, self._device)

    def evaluator(self, losses, layers):
        compiled = jax.jit(_of_weights(losses, layers))
        return lambda *inputs: np.asarray(compiled(self._values(layers.weights), *inputs))

    def trainer(self, losses, layers, optimiser):
        optimiser.build(layers.weights)
        variables, of_weights = [*layers.weights, *optimiser.variables], _of_weights(losses, layers)
        gradients = jax.value_and_grad(lambda *inputs: of_weights(*inputs).sum(), (0, 1))

        @jax.jit
        def step(values, sums, numbers, rate):
            with keras.StatelessScope(list(zip(variables, values, strict=True))) as scope:
                loss, (of_layers, of_sums) = gradients(values[: len(layers.weights)], sums, numbers)
                optimiser.learning_rate.assign(rate)
                optimiser.apply(of_layers, layers.weights)
            return [scope.get_current_value(own) for own in variables], (loss, of_sums)

        def train(sums, numbers, rate):
            values, results = step(self._values(variables), sums, numbers, rate)
            for variable, value in zip(variables, values, strict=True):
                variable._value = value  # `assign` takes longer than the step.
            return jax.device_get(results)

        return train

    def _values(self, variables):
        values = [own.value for own in variables]
        return values if values[0].committed else self.put(values)


def _of_weights(losses, layers):
    def function(weights, sums, numbers):
        with keras.StatelessScope(list(zip(layers.weights, weights, strict=True))):
            return losses(sums, numbers)

    return function
