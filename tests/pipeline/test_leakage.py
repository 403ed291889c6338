"""Two runs up to the examples, on logs that differ only from the cutoff on."""

import pytest

from nextwatch.models.networks import NETWORKS
from nextwatch.schemas.time import to_datetime
from nextwatch.schemas.vocabulary import read_vocabulary
from tests.commands import Run
from tests.jobs import records_in
from tests.tiny_logs import day, random_logs

AS_OF, CUTOFF = day(20), day(15)
STAGES = ["candidate", "ranker"]


def another_future(rows):
    """Half of the later events are gone. The rest have new ids and other values."""
    changed = {"video": "new", "query": "new", "device": "new", "score": 1e6, "watch_time": 9_999}
    later = [row for row in rows if row["time"] >= CUTOFF][::2]
    return [row for row in rows if row["time"] < CUTOFF] + [
        {name: changed.get(name, value) for name, value in row.items()} for row in later
    ]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    logs = random_logs(0, users=20, videos=30, events=500).with_settings({"split.holdout": "5d"})
    options = ["--until", "examples", "--as-of", to_datetime(AS_OF).isoformat()]
    return [
        Run.of(own.write(tmp_path_factory.mktemp("leakage")), *options)
        for own in (logs, logs.with_events(another_future))
    ]


def test_until_examples_trains_and_publishes_nothing(runs):
    summary = runs[0].summary
    assert (summary.window.as_of, summary.window.cutoff) == (AS_OF, CUTOFF)
    assert list(summary.examples) == STAGES
    assert (summary.training, summary.bundle) == ({}, None)
    assert not runs[0].output.current.exists()


@pytest.mark.parametrize("stage", STAGES)
def test_the_future_changes_the_hold_out_but_no_training_record(runs, stage):
    first, second = runs
    assert records_in(first.files(stage)) == records_in(second.files(stage))
    assert records_in(first.files(stage, "eval")) != records_in(second.files(stage, "eval"))


@pytest.mark.parametrize("stage", STAGES)
def test_the_future_changes_no_vocabulary_and_no_quantile(runs, stage):
    first, second = (run.output.transform(stage) for run in runs)
    for space in NETWORKS[stage].spec(runs[0].config).spaces:
        assert read_vocabulary(first, space) == read_vocabulary(second, space)
    files = runs[0].files(stage)
    assert records_in(files, first) == records_in(files, second)
