"""`nextwatch.train`, as a script or a notebook calls it."""

import logging
import os
import random
import sys
from types import SimpleNamespace

import pandas as pd
import polars
import pyarrow as pa
import pytest

import nextwatch
from tests.commands import python
from tests.nights import Nights, rerun, usual_day

WATCHES = pa.Table.from_pylist([watch for number in range(4) for watch in usual_day(number)])
QUICK = {"candidate": {"epochs": 5}, "shards": 2}


def surroundings():
    root, streams = logging.getLogger(), [os.fstat(own).st_ino for own in (1, 2)]
    return (
        [*root.handlers],
        root.level,
        sys.stdout,
        sys.stderr,
        streams,
        random.getstate(),
        [*sys.argv],
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    output, before = tmp_path_factory.mktemp("train") / "out", surroundings()
    recommender = nextwatch.train(watches=WATCHES.to_pandas(), output=output, **QUICK)
    return SimpleNamespace(
        recommender=recommender, output=output, unchanged=surroundings() == before
    )


def test_a_frame_goes_in_and_a_recommender_comes_out(trained):
    assert isinstance(recommender := trained.recommender, nextwatch.Recommender)
    assert recommender.recommend(history=["a"], k=1)[0]["video"] == "b"
    assert recommender.summary.logs.tables["watches"].rows == len(WATCHES)
    assert "srcdoc=" in recommender._repr_html_()
    assert not (trained.output / ".tables").exists()


def test_the_callers_logging_streams_and_generators_are_as_they_were(trained):
    assert trained.unchanged


def test_a_second_call_with_the_same_table_is_cached(trained):
    again = nextwatch.train(WATCHES.to_pandas(), output=trained.output, **QUICK)
    assert rerun(again.summary) == set()
    assert again.manifest.version == trained.recommender.manifest.version


def test_a_config_can_be_given_with_a_table_in_place_of_its_files(trained, tmp_path):
    frame = polars.from_arrow(WATCHES.rename_columns(["viewer", "video", "time", "seconds"]))
    watches = {"data": frame, "user": "viewer", "watch_time": None}
    config_file = Nights.of(tmp_path, days=0, split={}).config_file
    rows = nextwatch.train(config_file, watches=watches).recommend("u1-1")
    expected = trained.recommender.recommend("u1-1")
    assert [row["score"] for row in rows] == pytest.approx([row["score"] for row in expected])
    assert (tmp_path / "out" / "current").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"watches": WATCHES.drop(["video"])}, "watches.video: field required"),
        ({"watches": {"data": [1, 2]}}, "expected a pandas, Polars or Arrow table"),
        ({"watches": pd.DataFrame({"user": [1, "a"]})}, "watches: cannot be read as a table"),
        ({"watches": WATCHES, "sead": 1}, "did you mean 'seed'"),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, message):
    with pytest.raises(nextwatch.InputError, match=message):
        nextwatch.train(**settings, output=tmp_path)


def test_importing_the_package_loads_no_library():
    loaded = python("-c", "import sys, nextwatch; print(*sys.modules)").stdout.split()
    assert "nextwatch" in loaded
    assert not {"numpy", "pyarrow", "pydantic"} & set(loaded)
