"""What the ranker predicts when the video is all there is to know."""

import pytest

from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.ranking import expected_watch_time
from nextwatch.serving.request import Request
from tests.jobs import Jobs
from tests.tiny_logs import Logs, day, event

# Of each video's 1,000 impressions: how many are clicked, and for how many seconds.
OUTCOMES = {"documentary": (100, 60), "clickbait": (400, 5)}
IMPRESSIONS = [
    event(f"{video}-{n}", video, 1, watch_time=seconds * (n < clicks))
    for video, (clicks, seconds) in OUTCOMES.items()
    for n in range(1_000)
]
SETTINGS = {"split.holdout": "1d", "ranker.batch_size": 500}
LOGS = Logs([event("ann", "other", 1)], IMPRESSIONS, settings=SETTINGS)


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    jobs = Jobs(LOGS.write(tmp_path_factory.mktemp("ranker")), as_of=day(2.5))
    training = jobs.training("ranker")
    shown = Request(day(1)).moment(jobs.store, None).take([0, 0]).with_columns(video=[*OUTCOMES])

    def train_and_predict(settings):
        ranker = ExportedNetwork(training.train(LOGS.with_settings(settings).config).module)
        return dict(zip(OUTCOMES, expected_watch_time(ranker, shown), strict=True))

    return train_and_predict


def test_many_short_watches_rank_below_fewer_long_ones(predicted):
    seconds = predicted({})
    assert seconds["documentary"] > 2 * seconds["clickbait"]


def test_the_default_predicts_watch_time_per_impression(predicted):
    seconds = predicted({})
    assert seconds == pytest.approx({"documentary": 6.0, "clickbait": 2.0}, rel=0.04)


def test_the_paper_predicts_watch_time_per_unclicked_impression(predicted):
    odds = predicted({"preset": "paper", "ranker.layers": [32]})
    assert odds == pytest.approx({"documentary": 6.67, "clickbait": 3.33}, rel=0.04)


def test_with_equal_weights_clickbait_wins(predicted):
    odds = predicted({"ranker.weighting": "equal"})
    assert odds == pytest.approx({"documentary": 1 / 9, "clickbait": 4 / 6}, rel=0.1)
