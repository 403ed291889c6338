import numpy as np

from nextwatch.models.candidate.popularity_prior import PERIODS, PopularityPrior

EXAMPLES = 100 * PERIODS
AGES = np.linspace(10, 0, EXAMPLES, dtype=np.float32)


def prior_logits(prior, age):
    trust = prior.at_own_time(
        np.ones((1, prior.width), np.float32), prior.periods(np.float32([age]))
    )
    return (trust.numpy() @ prior.curves([1, 2]).T)[0]


def test_the_prior_follows_which_video_was_popular_at_the_time():
    prior = PopularityPrior(np.where(AGES > 4, 1, 2).astype(np.int32), AGES, videos=2)
    assert prior_logits(prior, age=5).argmax() == 0
    assert prior_logits(prior, age=1).argmax() == 1
    assert prior.now[2].sum() > prior.now[1].sum()


def test_no_example_counts_its_own_label_or_a_later_one():
    labels = np.ones(EXAMPLES, np.int32)
    changed = np.where(np.arange(EXAMPLES) >= 1_234, 2, labels).astype(np.int32)
    before, after = (PopularityPrior(own, AGES, videos=2) for own in (labels, changed))
    assert prior_logits(before, AGES[1_234]).tolist() == prior_logits(after, AGES[1_234]).tolist()
    assert prior_logits(before, 0).tolist() != prior_logits(after, 0).tolist()
