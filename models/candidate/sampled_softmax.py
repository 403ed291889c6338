"""The softmax over all videos, estimated from a sample of them."""

from keras import ops

from nextwatch.models.layers.tower import Tensor


def sampled_softmax_loss(
    users: Tensor, labels: Tensor, negatives: Tensor, log_weights: Tensor
) -> Tensor:
    """The cross-entropy of each example, [batch].

    Args:
        users: [batch, width]
        labels: [batch, width], the vector of each example's label.
        negatives: [drawn, width], shared by the batch.
        log_weights: [batch, drawn], the log of how many videos each negative stands for. That
            corrects for its sampling probability. A very low one takes the negative out.
    """
    positive = ops.sum(users * labels, axis=1)
    logits = ops.matmul(users, ops.transpose(negatives)) + log_weights
    # The label is always there, so it stands for itself alone and needs no correction.
    return ops.softplus(ops.logsumexp(logits, axis=1) - positive)
