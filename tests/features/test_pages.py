"""Which impressions become ranker examples."""

from dataclasses import replace

import numpy as np

from nextwatch.features.pages import holdout_impressions, training_impressions
from nextwatch.schemas.features import ranker_examples
from tests.tiny_logs import Logs, column, day, event, examples, random_logs


def ends(timelines, number):
    return np.full(len(timelines.activity.users), day(number))


def training(logs, end=10):
    timelines = logs.timelines()
    return examples("ranker", training_impressions(timelines, ends(timelines, end)))


def held_out(logs, cutoff=10):
    timelines = logs.timelines()
    return examples("ranker", holdout_impressions(timelines, ends(timelines, cutoff), day(100)))


def test_ranker_examples_are_impressions_clicked_or_not_and_no_other_watches():
    logs = Logs(
        [event("ann", "clicked", 1, watch_time=90), event("ann", "linked", 2, watch_time=9)],
        [event("ann", "clicked", 1), event("ann", "skipped", 1)],
    )
    outcomes = [(row["video"], row["clicked"], row["watch_time"]) for row in training(logs)]
    assert outcomes == [("clicked", 1, 90), ("skipped", 0, 0)]


def test_an_impression_keeps_the_source_score_and_seed_that_were_logged_with_it():
    logged = {"source": "related", "score": 0.75, "seed_video": "s"}
    (row,) = training(Logs([event("ann", "s", 0, watch_time=9)], [event("ann", "a", 1, **logged)]))
    assert {name: row[name] for name in logged} == logged


def test_flipping_an_impressions_outcome_moves_none_of_its_features():
    logs = random_logs(0)
    names = [feature.name for feature in ranker_examples(logs.config).features]

    def example(clicked):
        seconds = 500 * clicked
        shown = event("u1", "v1", 12.1, clicked=clicked, watch_time=seconds, source="flipped")
        watch = [event("u1", "v1", 12.1, watch_time=seconds)] * clicked
        both = replace(logs, watches=logs.watches + watch, impressions=[*logs.impressions, shown])
        return next(row for row in training(both, end=20) if row["source"] == "flipped")

    skipped, clicked = example(False), example(True)
    assert (skipped["watch_time"], clicked["watch_time"]) == (0, 500)
    assert [skipped[name] for name in names] == [clicked[name] for name in names]


def test_an_impression_whose_outcome_is_still_open_at_the_cutoff_is_not_trained_on():
    logs = Logs(
        [event("ann", "late", 10.001, watch_time=60)],
        [event("ann", "early", 9), event("ann", "late", 9.999)],
    )
    assert column(training(logs), "video") == ["early"]


def test_a_held_out_page_is_scored_without_knowing_its_own_clicks():
    logs = Logs(
        [event("ann", "old", 1, watch_time=9), event("ann", "a", 11, watch_time=9)],
        [
            event("ann", "a", 11.0, page="first"),
            event("ann", "b", 11.1, page="first"),
            event("ann", "c", 11.2, page="second"),
        ],
    )
    assert column(held_out(logs), "last_watched") == ["old", "old", "a"]


def test_without_a_page_id_a_users_day_is_the_page():
    shown = [event("ann", "a", 10.1), event("ann", "b", 10.9), event("ann", "c", 11.1)]
    a, b, c = column(held_out(Logs([event("ann", "z", 1, watch_time=9)], shown)), "page")
    assert a == b != c
