import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from nextwatch.models.candidate.negative_sampler import NegativeSampler
from nextwatch.models.candidate.sampled_softmax import sampled_softmax_loss

random = np.random.default_rng(0)
USERS = random.normal(size=(6, 4)).astype(np.float32)
VIDEOS = random.normal(scale=0.5, size=(501, 4)).astype(np.float32)
VIDEOS[0] = 0
FREQUENCIES = 100_000 // np.arange(1, 501) ** 2


def drawn_for(labels, videos, draws, offset=0.5, precision="float32"):
    sampler, ages = NegativeSampler(FREQUENCIES[:videos], draws), np.zeros(len(labels), np.float32)
    drawn = sampler.draw(offset)
    return drawn, sampler.log_weights(drawn, np.int32(labels)[:, None], ages, precision)


def losses(labels, videos, draws, offset=0.5):
    drawn, log_weights = drawn_for(labels, videos, draws, offset)
    return sampled_softmax_loss(USERS, VIDEOS[labels], VIDEOS[drawn], log_weights).numpy()


def full_softmax_losses(labels, videos):
    return -log_softmax(USERS @ VIDEOS[1 : videos + 1].T, axis=1)[range(6), np.array(labels) - 1]


@pytest.mark.parametrize("offset", [0, 0.5, np.nextafter(1, 0)])
def test_with_fewer_videos_than_negatives_it_is_the_full_softmax(offset):
    labels = [1, 2, 3, 4, 5, 5]
    assert losses(labels, 5, 512, offset) == pytest.approx(full_softmax_losses(labels, 5), 1e-5)


def test_a_sample_estimates_the_full_softmax():
    labels = [1, 2, 10, 100, 400, 500]
    sampled = [losses(labels, 500, draws=100, offset=offset) for offset in np.arange(0.5, 50) / 50]
    assert np.mean(sampled, axis=0) == pytest.approx(full_softmax_losses(labels, 500), abs=0.15)


@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-5), ("bfloat16", 0.02)])
def test_the_gradients_are_those_of_the_plain_formula(precision, error):
    labels = [1, 2, 10, 100, 400, 500]
    drawn, log_weights = drawn_for(labels, 500, 100, precision=precision)
    users, own, others = inputs = [tf.Variable(v) for v in (USERS, VIDEOS[labels], VIDEOS[drawn])]
    with tf.GradientTape(persistent=True) as tape:
        fast = sampled_softmax_loss(*inputs, log_weights) * np.arange(6)
        logits = users @ tf.transpose(others[1:]) + np.float32(log_weights[:, 1:])
        plain = tf.nn.softplus(tf.reduce_logsumexp(logits, 1) - tf.reduce_sum(users * own, 1))
        plain *= np.arange(6)
    found, expected = (tape.gradient(loss, inputs) for loss in (fast, plain))
    found[2], expected[2] = found[2][1:], expected[2][1:]  # Row 0 is no video.
    for ours, theirs in zip([fast, *found], [plain, *expected], strict=True):
        assert np.linalg.norm(ours - theirs) < error * np.linalg.norm(theirs)


def test_popular_videos_are_drawn_more_often_and_corrected_for_it():
    times, weights = np.zeros(21), np.zeros(21)
    for offset in np.arange(0.5, 500) / 500:
        drawn, log_weights = drawn_for([0], 20, 4, offset)
        np.add.at(times, drawn, 1)
        np.add.at(weights, drawn, np.exp(log_weights[0]))
    assert times[1] > 5 * times[20]
    assert weights / 500 == pytest.approx(np.ones(21), abs=0.05)


def test_no_draw_of_an_excluded_or_later_video_counts():
    days_online = np.float32([np.inf, 9, 9, 9, 9, 9, 9, 2, 9, 9])
    sampler, drawn = NegativeSampler(np.ones(9), 5, days_online), np.int32([0, 2, 5, 5, 7])
    excluded, ages = np.int32([[5, 0], [7, 2], [1, 9], [0, 0]]), np.float32([0, 0, 2, 3])
    counts = np.exp(sampler.log_weights(drawn, excluded, ages, "float32")) > 0
    assert counts.tolist() == [[1, 1, 0, 0, 1], [1, 0, 1, 1, 0], [1, 1, 1, 1, 1], [1, 1, 1, 1, 0]]
    # Nothing is left over from the earlier draw.
    later = sampler.log_weights(np.int32([0, 1, 3]), excluded[:1], ages[:1], "float32")
    assert np.exp(later).all()


@pytest.mark.parametrize(("videos", "draws"), [(1, 512), (2, 1), (500, 8)])
def test_one_label_for_a_whole_batch_gives_a_finite_loss_and_gradient(videos, draws):
    users, (drawn, log_weights) = tf.Variable(50 * USERS), drawn_for([1] * 6, videos, draws, 0)
    with tf.GradientTape() as tape:
        loss = sampled_softmax_loss(users, VIDEOS[[1] * 6], VIDEOS[drawn], log_weights)
    assert np.isfinite(loss).all()
    assert np.isfinite(tape.gradient(loss, users)).all()
