"""What the candidate network learns from logs that are made to teach one thing each."""

import random
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import softmax

from nextwatch.evaluation.holdout import Holdout
from nextwatch.schemas.summary import MODEL
from nextwatch.serving.request import Request
from tests import funnels
from tests.jobs import Jobs, transformed
from tests.tiny_logs import Logs, day, event, in_turn, search

SMALL_PAPER = {"preset": "paper", "candidate.width": 16, "candidate.layers": [64, 32]}


@dataclass
class Lesson:
    """Logs with their examples and graph, on which networks of any settings can be trained."""

    logs: Logs
    jobs: Jobs

    def __post_init__(self):
        self.training = self.jobs.training("candidate")

    def train(self, settings):
        return self.training.train(self.logs.with_settings(settings).config)

    def funnel(self, trained):
        return funnels.of_trained(trained, self.jobs.config)

    def probabilities(self, funnel, example_age=None, **request):
        """The full softmax, from what serving computes."""
        at = Request(self.jobs.window.as_of, **request).moment(self.jobs.store, None)
        at = at.with_columns(example_age=[example_age]) if example_age else at
        lists = funnel.lists(at, len(funnel.corpus)).to_pydict()
        return dict(zip(lists["video"], softmax(lists["candidate_score"]), strict=True))


@pytest.fixture(scope="module")
def anonymous(tmp_path_factory):
    """Nothing is known about users, who watch a, b and c as 7 to 2 to 1."""
    watches = [event(f"u{n}", "abaacaabaa"[n % 10], 1 + n / 250) for n in range(2_000)]
    held_out = [event("typical", "a", 9.5), event("odd", "rare", 9.5)]
    settings = {"candidate.vocabulary": 3, "split.holdout": "1d"}
    logs = Logs([*watches, event("rare", "rare", 1), *held_out], settings=settings)
    return Lesson(logs, Jobs(logs.write(tmp_path_factory.mktemp("anonymous")), day(10)))


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    """A video's id spells out its viewers' region, device, age and search, and its season."""
    draw, watches, searches, users = random.Random(0), [], [], []
    for n in range(4_000):
        region, device = draw.choice(["north", "south"]), draw.choice(["tv", "phone"])
        age, query = draw.choice([10, 20, 60, 110]), draw.choice(["dog bites", "bites dog"])
        on_day = draw.uniform(1, 9)
        traits = [region, device, "young" if age < 50 else "old", query]
        video = "/".join([*traits, "now" if on_day > 7 else "once"])
        watches.append(event(f"u{n}", video, on_day, device=device))
        searches.append(search(f"u{n}", query, 0))
        users.append({"id": f"u{n}", "region": region, "age": age})
    settings = {"preset": "paper", "examples.per_user": 1, "split.holdout": "1d"}
    logs = Logs(watches, searches=searches, users=users, settings=settings)
    return Lesson(logs, Jobs(logs.write(tmp_path_factory.mktemp("signals")), day(10)))


@pytest.fixture(scope="module")
def informed(signals):
    return signals.funnel(
        signals.train(SMALL_PAPER | {"candidate.epochs": 10, "candidate.learning_rate": 3e-3})
    )


def share(probabilities, trait):
    return sum(p for video, p in probabilities.items() if trait in video.split("/"))


@pytest.mark.parametrize("settings", [{}, SMALL_PAPER], ids=["default", "paper"])
def test_sampled_training_gives_the_full_softmax_its_true_probabilities(anonymous, settings):
    trained = anonymous.train(settings | {"candidate.negatives": 2, "candidate.batch_size": 500})
    probabilities = anonymous.probabilities(anonymous.funnel(trained))
    assert probabilities == pytest.approx({"a": 0.7, "b": 0.2, "c": 0.1}, abs=0.04)


def test_a_label_outside_the_top_n_is_not_trained_on_and_counts_as_a_miss(anonymous):
    trained = anonymous.train({})
    holdout = Holdout(anonymous.jobs.store, anonymous.jobs.window)
    quality = funnels.quality(holdout, anonymous.funnel(trained))

    assert (len(anonymous.jobs.records("candidate")), trained.summary.examples) == (2_001, 2_000)
    assert quality.users == 2
    assert quality.recommenders[MODEL].metrics["HR@200"].value == 0.5


@pytest.mark.parametrize(
    ("known", "trait"),
    [
        ({"attributes": {"region": "north", "age": 20}}, "north"),
        ({"attributes": {"region": "south", "age": 20}}, "south"),
        ({"attributes": {"region": "south", "age": 20}}, "young"),
        ({"attributes": {"region": "south", "age": 60}}, "old"),
        ({"context": {"device": "tv"}}, "tv"),
        ({"context": {"device": "phone"}}, "phone"),
    ],
)
def test_region_device_and_age_carry_a_user_without_watches(signals, informed, known, trait):
    assert share(signals.probabilities(informed, searches=["dog bites"], **known), trait) > 0.8


def test_the_paper_scales_numeric_attributes_by_their_range(signals):
    scaled = transformed(signals.training, "user__age", [10, 20, 60, 110, 500])
    assert scaled[:, 0] == pytest.approx([0, 0.1, 0.5, 1, 1])


@pytest.mark.parametrize("query", ["dog bites", "bites dog"])
def test_searches_count_with_their_bigrams(signals, informed, query):
    assert share(signals.probabilities(informed, searches=[query]), query) > 0.8


def test_the_order_of_searches_is_withheld(signals, informed):
    queries = ["dog bites", "bites dog", "dog"]
    forwards = signals.probabilities(informed, searches=queries)
    assert forwards == pytest.approx(signals.probabilities(informed, searches=queries[::-1]), 1e-3)


def test_by_example_age_it_learns_what_was_popular_when_and_serves_what_is_now(signals, informed):
    assert share(signals.probabilities(informed, searches=["dog bites"]), "now") > 0.8
    earlier = signals.probabilities(informed, example_age=5.0, searches=["dog bites"])
    assert share(earlier, "once") > 0.8


def test_the_paper_preset_trains_at_its_full_width(signals):
    trained = signals.train({"candidate.epochs": 0.5})
    probabilities = signals.probabilities(signals.funnel(trained))
    assert trained.summary.sizes.layers == [2048, 1024, 512, 256]
    assert trained.summary.sizes.widths["video"] == trained.summary.sizes.widths["search"] == 256
    assert trained.summary.checks[-1].training_loss < np.log(len(probabilities))


def test_a_new_upload_is_found_by_its_channel_before_anyone_has_watched_it(tmp_path):
    draw = random.Random(0).sample
    watches = [
        event(f"u{n}", f"{'xy'[n % 2]}{video}", 1 + n / 50 + turn / 100)
        for n in range(400)
        for turn, video in enumerate(draw(range(10), 3))
    ]
    videos = [
        {
            "id": f"{channel}{video}",
            "channel": channel,
            "uploaded": day(7 if video == "-new" else 0),
        }
        for channel in "xy"
        for video in [*range(10), "-new"]
    ]
    logs = Logs(watches, videos=videos, settings={"split.holdout": "1d"})
    lesson = Lesson(logs, Jobs(logs.write(tmp_path)))
    funnel = lesson.funnel(lesson.train({}))
    for liked, other in ["xy", "yx"]:
        chances = lesson.probabilities(funnel, history=[f"{liked}1", f"{liked}2"])
        assert chances[f"{liked}-new"] > 5 * chances[f"{other}-new"]


def test_users_who_go_round_a_short_cycle_teach_its_order(tmp_path):
    watches = [
        watch
        for n in range(60)
        for watch in in_turn(f"u{n}", ("abc" * 101)[n % 3 :][:300], step=0.03)
    ]
    logs = Logs(watches)
    lesson = Lesson(logs, Jobs(logs.write(tmp_path)))
    funnel = lesson.funnel(lesson.train({}))
    for watched, following in ["ab", "bc", "ca"]:
        assert lesson.probabilities(funnel, history=[watched])[following] > 0.8


def test_the_vocabulary_holds_the_watches_that_did_not_become_labels(tmp_path):
    watches = [
        watch for n in range(3) for watch in in_turn(f"u{n}", [f"{n}-{v}" for v in range(40)])
    ]
    settings = {"examples.per_user": 5, "split.holdout": "1d"}
    logs = Logs([*watches, event("late", "held-out", 2)], settings=settings)
    training = Jobs(logs.write(tmp_path), as_of=day(2.5)).training("candidate")
    assert len(training.examples) == 15
    assert set(training.vocabularies["video"].to_pylist()) == {row["video"] for row in watches}
