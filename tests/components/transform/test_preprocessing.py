"""What TF-Transform learns from ranker examples, and what its graph then does with values."""

import numpy as np
import pytest

from tests.jobs import Jobs, transformed
from tests.tiny_logs import Logs, day, event

CLICKS = {"most": 300, "second": 200, "third": 100}
PROBES = [-1e30, -1, 0, 0.5, 1, 5, 7, 8, 500, 999, 1e6, 1e30]


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    clicked = [video for video, clicks in CLICKS.items() for _ in range(clicks)]
    impressions = [
        event(
            f"u{n}",
            video,
            1,
            watch_time=10 * (video in CLICKS),
            seed_video="third",
            squares=n**2,
            constant=7,
            mostly_zero=max(n - 949, 0),
            never=None,
            sometimes=n if n % 2 else None,
        )
        for n, video in enumerate(clicked + ["never clicked"] * 400)
    ]
    settings = {"split.holdout": "1d", "ranker.vocabulary": 2}
    logs = Logs([event("u0", "most", 0)], impressions, settings=settings)
    return Jobs(logs.write(tmp_path_factory.mktemp("transform")), day(3)).training("ranker")


def scaled(training, column, values):
    """x, x², √x and whether it is present, for each value."""
    return transformed(training, f"context__{column}", np.float32(values))


def test_a_vocabulary_is_the_top_n_by_clicks_and_not_by_impressions(training):
    assert training.vocabularies["video"].to_pylist() == ["most", "second"]


@pytest.mark.parametrize("name", ["video", "last_watched", "seed_video", "recently_watched"])
def test_all_video_features_share_it_and_any_other_value_is_row_zero(training, name):
    ids = ["second", "most", "third", "never clicked", "new"]
    values = [ids] if name == "recently_watched" else ids
    assert transformed(training, name, values).ravel().tolist() == [2, 1, 0, 0, 0]


def test_a_number_becomes_the_share_of_examples_below_it(training):
    shares = np.array([0.1, 0.25, 0.5, 0.9])
    x = scaled(training, "squares", (1_000 * shares) ** 2)[:, 0]
    assert x == pytest.approx(shares, abs=0.015)


def test_between_quantiles_it_is_interpolated_linearly(training):
    steps = np.diff(scaled(training, "squares", np.array([503, 504, 505]) ** 2)[:, 0])
    assert steps == pytest.approx([0.001, 0.001], rel=0.15)


def test_it_enters_with_its_square_and_its_root(training):
    x, square, root, _ = scaled(training, "squares", [100, 90_000, 640_000]).T
    assert square == pytest.approx(x**2)
    assert root == pytest.approx(x**0.5)


@pytest.mark.parametrize("column", ["squares", "constant", "mostly_zero", "never", "sometimes"])
def test_any_column_gives_monotone_values_in_the_unit_interval(training, column):
    x = scaled(training, column, PROBES)[:, 0]
    assert (np.diff(x) >= 0).all()
    assert 0 <= x[0] < x[-1] < 1


def test_a_mostly_zero_count_keeps_zero_far_from_one(training):
    zero, one = scaled(training, "mostly_zero", [0, 1])[:, 0]
    assert zero == 0
    assert one > 0.9


def test_a_missing_value_differs_from_the_median_and_from_the_least(training):
    missing, least, median = scaled(training, "sometimes", [np.nan, 1, 500]).tolist()
    assert missing == [0, 0, 0, 0]
    assert missing not in (least, median)
    assert median[0] == pytest.approx(0.5, abs=0.02)
