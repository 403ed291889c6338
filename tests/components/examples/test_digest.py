"""What TF-Transform is given in place of the records."""

from collections import Counter

import numpy as np
import pytest

from nextwatch.components.examples import digest as module
from nextwatch.components.examples.digest import whole_digest
from nextwatch.models.candidate.label_log import read_labels
from tests.jobs import Jobs
from tests.tiny_logs import Logs, column, day, in_turn, random_logs


def digest(jobs, stage, whole_window=False):
    folder = jobs.files(stage, whole_window=whole_window)[0].parents[1]
    return whole_digest(folder)


def counts(digest, space):
    tokens, times = digest.tokens(space)
    return dict(zip(tokens.to_pylist(), times, strict=True))


def test_it_counts_what_the_clicked_records_hold_and_keeps_every_number(tmp_path):
    jobs = Jobs(random_logs(0).write(tmp_path))
    own, records = digest(jobs, "ranker"), jobs.records("ranker")
    clicked = [record for record in records if record["clicked"]]

    assert counts(own, "video") == Counter(column(clicked, "video"))
    assert counts(own, "topic") == Counter(t for record in clicked for t in record["topics"])
    assert counts(own, "attribute")["context__device=tv"] == sum(
        record["context__device"] == "tv" for record in clicked
    )
    assert np.sort(own.numbers["score"]).tolist() == sorted(column(records, "score"))


def test_the_sample_of_numbers_is_the_same_for_any_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "QUANTILE_SAMPLE", 20)
    one, many = (
        digest(Jobs(random_logs(0).with_settings({"shards": n}).write(tmp_path / f"{n}")), "ranker")
        for n in (1, 5)
    )
    assert len(one.numbers) == 20
    assert np.sort(one.numbers["score"]).tolist() == np.sort(many.numbers["score"]).tolist()


def test_a_refresh_writes_the_hold_out_and_as_many_older_labels_but_counts_them_all(tmp_path):
    watches = [w for n in range(2_000) for w in in_turn(f"u{n}", "abcdefghij", 0.5, step=1)]
    jobs = Jobs(Logs(watches, settings={"split.holdout": "1d"}).write(tmp_path), day(10))

    labels = Counter(column(jobs.records("candidate", whole_window=True), "label"))

    assert labels.pop("j") == 2_000
    assert labels.total() == pytest.approx(2_000, rel=0.1)
    whole = digest(jobs, "candidate", whole_window=True)
    assert counts(whole, "video") == dict.fromkeys("abcdefghij", 2_000)
    logged = read_labels(jobs.folder("candidate-whole"), whole.tokens("video")[0])
    assert np.bincount(logged["label"]).tolist() == [0] + [2_000] * 10
