import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from nextwatch.models.candidate.negative_sampler import NegativeSampler, exclude
from nextwatch.models.candidate.sampled_softmax import sampled_softmax_loss

random = np.random.default_rng(0)
USERS = random.normal(size=(6, 4)).astype(np.float32)
VIDEOS = random.normal(scale=0.5, size=(501, 4)).astype(np.float32)
"""Row 0 is no video."""
FREQUENCIES = 100_000 // np.arange(1, 501) ** 2


def losses(labels, videos, draws, offset=0.5):
    negatives, log_weights = NegativeSampler(FREQUENCIES[:videos], draws).draw(np.float64(offset))
    log_weights = exclude(log_weights, negatives, tf.constant(labels)[:, None])
    return sampled_softmax_loss(USERS, VIDEOS[labels], VIDEOS[negatives], log_weights).numpy()


def full_softmax_losses(labels, videos):
    return -log_softmax(USERS @ VIDEOS[1 : videos + 1].T, axis=1)[range(6), np.array(labels) - 1]


def test_with_fewer_videos_than_negatives_it_is_the_full_softmax():
    labels = [1, 2, 3, 4, 5, 5]
    assert losses(labels, videos=5, draws=512) == pytest.approx(
        full_softmax_losses(labels, 5), 1e-5
    )


def test_a_sample_estimates_the_full_softmax():
    labels = [1, 2, 10, 100, 400, 500]
    sampled = [losses(labels, 500, draws=100, offset=offset) for offset in np.arange(0.5, 50) / 50]
    assert np.mean(sampled, axis=0) == pytest.approx(full_softmax_losses(labels, 500), abs=0.15)


def test_popular_videos_are_drawn_more_often_and_corrected_for_it():
    sampler, drawn, weights = NegativeSampler(FREQUENCIES[:20], 4), np.zeros(21), np.zeros(21)
    for offset in np.arange(0.5, 500) / 500:
        negatives, log_weights = sampler.draw(offset)
        drawn[negatives] += 1
        weights[negatives] += np.exp(log_weights)
    assert drawn[0] == 0
    assert drawn[1] > 5 * drawn[20]
    assert weights[1:] / 500 == pytest.approx(np.ones(20), abs=0.05)


def test_a_label_that_is_drawn_as_a_negative_has_probability_zero_there():
    negatives, labels = tf.constant([2, 5, 7]), tf.constant([[5], [7], [1], [9]])
    weights = np.exp(exclude(tf.zeros(3), negatives, labels))
    assert weights.tolist() == [[1, 0, 1], [1, 1, 0], [1, 1, 1], [1, 1, 1]]


@pytest.mark.parametrize(("videos", "draws"), [(1, 512), (2, 1), (500, 8)])
def test_one_label_for_a_whole_batch_gives_a_finite_loss_and_gradient(videos, draws):
    users = tf.Variable(50 * USERS)
    negatives, log_weights = NegativeSampler(FREQUENCIES[:videos], draws).draw(np.float64(0))
    log_weights = exclude(log_weights, negatives, tf.ones((6, 1), tf.int32))
    with tf.GradientTape() as tape:
        loss = sampled_softmax_loss(users, VIDEOS[[1] * 6], VIDEOS[negatives], log_weights)
    assert np.isfinite(loss).all()
    assert np.isfinite(tape.gradient(loss, users)).all()
