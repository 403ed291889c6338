"""The softmax over all videos, estimated from a sample of them."""

import numpy as np
from keras import ops

from nextwatch.models.layers.inputs import Tensor

_LEAST_PROBABILITY = 1e-30


def sampled_softmax_loss(
    users: Tensor, labels: Tensor, drawn: Tensor, log_weights: Tensor
) -> Tensor:
    """The cross-entropy of each example, [batch].

    Args:
        users: [batch, width]
        labels: [batch, width], the vector of each example's label.
        drawn: [1 + negatives, width], shared by the batch. Row 0 is zero: the label's place.
        log_weights: [batch, 1 + negatives], added to the logits. Their type is that in which the
            matrices are multiplied.
    """
    # One more dimension puts each label's logit in column 0, without a copy of all the logits.
    positive = ops.sum(users * labels, axis=1, keepdims=True)
    is_label = (np.arange(drawn.shape[0]) == 0).astype(np.float32)[:, None]
    queries = ops.concatenate([users, positive], axis=1)
    keys = ops.concatenate([drawn, is_label], axis=1)
    keys = ops.cast(keys, log_weights.dtype)
    logits = ops.matmul(ops.cast(queries, log_weights.dtype), ops.transpose(keys)) + log_weights

    # The loss has the gradient of the mean logit, under fixed probabilities, less the label's.
    # Written so, nothing of [batch, negatives] is computed on the way back.
    mean_key = ops.cast(ops.matmul(ops.stop_gradient(ops.softmax(logits)), keys), "float32")
    excess = ops.sum(queries * mean_key, axis=1) - ops.squeeze(positive, axis=1)
    loss = -ops.log(mean_key[:, -1] + _LEAST_PROBABILITY)
    return excess + ops.stop_gradient(loss - excess)
