"""Logistic regression weighted by watch time, whose odds are a watch time."""

from keras import ops

from nextwatch.models.tower import Tensor


def impression_weights(clicked: Tensor, seconds: Tensor, weighting: str) -> tuple[Tensor, Tensor]:
    """How much each impression weighs as a positive and as a negative.

    The fitted odds are the ratio of the two sums. In the paper a click weighs its watch time and
    any other impression 1, which gives E[T] / (1 - P(click)). Counting a click as a negative too
    makes that E[T].
    """
    positive = clicked if weighting == "equal" else clicked * seconds
    return positive, 1 - clicked * (weighting != "watch-time")


def watch_time_loss(logits: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """The weighted cross-entropy of each impression. All are [batch]."""
    return positive * ops.softplus(-logits) + negative * ops.softplus(logits)
