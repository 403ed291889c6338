"""Sums of embedding rows, and their gradient, without a copy of each row for each use."""

import tensorflow as tf


def bag_sums(vectors: tf.Tensor, rows: tf.Tensor, bags: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """[count, width]. Entry i puts row `rows[i]` of `vectors` into bag `bags[i]`. Bags rise.

    TensorFlow's own gradient scatters, which takes three times as long as this second sum.
    """

    @tf.custom_gradient
    def sums(vectors: tf.Tensor) -> tuple[tf.Tensor, object]:
        def gradient(of_bags: tf.Tensor) -> tf.Tensor:
            by_row = _argsort(rows, tf.shape(vectors)[0])
            return _sums(
                of_bags, tf.gather(bags, by_row), tf.gather(rows, by_row), tf.shape(vectors)[0]
            )

        return _sums(vectors, rows, bags, count), gradient

    return sums(vectors)


def _sums(vectors: tf.Tensor, rows: tf.Tensor, bags: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return tf.sparse.segment_sum(vectors, rows, bags, num_segments=count)


def _argsort(values: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
    """In linear time: transposing a sparse matrix is TensorFlow's only counting sort."""
    size = tf.size(values, tf.int64)
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=tf.stack([tf.range(size), tf.cast(values, tf.int64)], axis=1),
        values=tf.ones([size]),
        dense_shape=[size + 1, tf.cast(limit, tf.int64) + 1],
    )
    transposed = tf.raw_ops.SparseMatrixTranspose(input=matrix, type=tf.float32)
    parts = tf.raw_ops.CSRSparseMatrixComponents(
        csr_sparse_matrix=transposed, index=0, type=tf.float32
    )
    return parts.col_inds
