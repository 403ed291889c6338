import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from nextwatch.models.layers.bag_sums import bag_sums

ROWS, BAGS = 5, 4
VECTORS, OF_BAGS = (np.random.default_rng(0).random((n, 3), np.float32) for n in (ROWS, BAGS))


@given(st.lists(st.tuples(st.integers(0, BAGS - 1), st.integers(0, ROWS - 1))))
def test_sums_and_their_gradient_are_those_of_a_matrix_of_counts(entries):
    counts = np.zeros((BAGS, ROWS))
    for entry in entries:
        counts[entry] += 1
    bags, rows = np.array(sorted(entries, key=lambda e: e[0]), np.int32).reshape(-1, 2).T
    vectors = tf.constant(VECTORS)
    with tf.GradientTape() as tape:
        tape.watch(vectors)
        sums = bag_sums(vectors, tf.constant(rows), tf.constant(bags), BAGS)

    np.testing.assert_allclose(sums, counts @ VECTORS, 1e-5)
    gradient = tape.gradient(sums, vectors, tf.constant(OF_BAGS))
    np.testing.assert_allclose(gradient, counts.T @ OF_BAGS, 1e-5)
