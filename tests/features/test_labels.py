"""Which watches become labels, and what their examples hold."""

from collections import Counter

import numpy as np
import pytest

from nextwatch.features.labels import holdout_labels, training_labels
from tests.tiny_logs import Logs, column, day, event, examples, in_turn


def labelled(logs, end=10, choose=training_labels):
    timelines = logs.timelines()
    return examples(
        "candidate", choose(timelines, np.full(len(timelines.activity.users), day(end)))
    )


def histories(rows):
    return {row["label"]: row["history"] for row in rows}


def numbered(user, count):
    return in_turn(user, [f"v{n}" for n in range(count)], step=0.001)


UNEQUAL_USERS = Logs(numbered("few", 2) + numbered("some", 50) + numbered("many", 5_000))


def test_a_label_sees_only_what_was_watched_strictly_before_it():
    logs = Logs([event("ann", v, n) for v, n in [("a", 1), ("b", 2), ("c", 2), ("d", 3)]])
    assert histories(labelled(logs)) == {"a": [], "b": ["a"], "c": ["a"], "d": ["a", "b", "c"]}


def test_the_held_out_ablation_sees_both_sides_but_not_the_label_or_the_hold_out():
    logs = Logs(in_turn("ann", "abcz", start=7, step=1), settings={"examples.labels": "held-out"})
    assert histories(labelled(logs)) == {"a": ["b", "c"], "b": ["a", "c"], "c": ["a", "b"]}


def test_labels_come_from_all_watches_and_not_only_recommended_ones():
    logs = Logs(
        [event("ann", "recommended", 1, watch_time=9), event("ann", "linked", 2, watch_time=9)],
        [event("ann", "recommended", 1), event("ann", "skipped", 1)],
    )
    assert column(labelled(logs), "label") == ["recommended", "linked"]


def test_a_resumed_video_is_not_a_label_for_itself():
    logs = Logs(in_turn("ann", "aab", step=1 / (24 * 60)))
    assert [(row["history"], row["label"]) for row in labelled(logs)] == [([], "a"), (["a"], "b")]


@pytest.mark.parametrize("uploaded", [-300, 6])
def test_example_age_runs_from_the_label_to_the_end_of_the_window(uploaded):
    logs = Logs([event("ann", "a", 7)], videos=[{"id": "a", "uploaded": day(uploaded)}])
    assert column(labelled(logs, end=10), "example_age") == [3]


def test_a_heavy_user_is_bounded_and_a_light_one_weighted_part_of_the_way_up():
    rows, weights = labelled(UNEQUAL_USERS), Counter()
    for row in rows:
        weights[row["user"]] += row["weight"]
    assert weights == pytest.approx({"few": 10, "some": 50, "many": 50})
    assert Counter(column(rows, "user")) == {"few": 2, "some": 50, "many": 50}


def test_the_paper_preset_repeats_examples_to_exactly_the_count():
    rows = labelled(UNEQUAL_USERS.with_settings({"preset": "paper", "examples.per_user": 7}))
    assert Counter(column(rows, "user")) == {"few": 7, "some": 7, "many": 7}
    assert sorted(Counter(row["label"] for row in rows if row["user"] == "few").values()) == [3, 4]
    assert set(column(rows, "weight")) == {1}


def test_with_every_watch_as_an_example_each_weighs_one():
    rows = labelled(UNEQUAL_USERS.with_settings({"examples.per_user": "all"}))
    assert column(rows, "weight") == [1] * 5_052


def test_every_watch_is_as_likely_to_be_the_label():
    watches = [watch for user in range(2_000) for watch in in_turn(f"u{user}", "abcd")]
    counts = Counter(column(labelled(Logs(watches, settings={"examples.per_user": 1})), "label"))
    assert counts == pytest.approx(dict.fromkeys("abcd", 500), abs=60)


def test_the_choice_of_labels_follows_the_seed_and_no_other_user():
    def chosen(logs):
        return [row["label"] for row in labelled(logs) if row["user"] == "many"]

    assert chosen(UNEQUAL_USERS) == chosen(Logs(numbered("many", 5_000)))
    assert chosen(UNEQUAL_USERS) != chosen(UNEQUAL_USERS.with_settings({"seed": 1}))


def test_the_hold_out_asks_for_each_users_first_watch_as_a_request_would():
    logs = Logs(in_turn("ann", "abcd", start=8, step=1) + in_turn("bob", "ab"))
    (row,) = labelled(logs, end=10, choose=holdout_labels)
    assert row == {
        "user": "ann",
        "history": ["a", "b"],
        "label": "c",
        "example_age": 0,
        "weight": 1,
    }
