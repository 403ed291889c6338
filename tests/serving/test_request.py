"""A request sees what the training example for the same user and moment saw."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.features.signals import compute
from nextwatch.schemas.features import REQUEST_ROW, candidate_examples, ranker_examples
from nextwatch.serving.ranking import as_impressions, ranker_inputs
from nextwatch.serving.request import Request
from tests.jobs import records_in
from tests.tiny_logs import as_rows

USERS_COMPARED = 15


def logged(run, table, time):
    """Rows of the simulator's own files, with `time` in microseconds."""
    rows = pq.read_table(run.config_file.parent / "logs" / table)
    times = rows[time].cast(pa.timestamp("us", "UTC")).cast(pa.int64())
    return rows.append_column("time", times).to_pylist()


def with_their_rows(run, stage, video, rows):
    """Some users' training records, each with the row of the logs that it was made from."""
    records = records_in(run.files(stage)[:1])
    users = sorted({record["user"] for record in records})[:USERS_COMPARED]
    rows = [row for row in rows if row["user_id"] in users]
    for record in (record for record in records if record["user"] in users):
        own = [r for r in rows if (r["user_id"], r["video_id"]) == (record["user"], record[video])]
        time = run.summary.window.cutoff - record["example_age"] * 86_400e6
        yield record, min(own, key=lambda row: abs(row["time"] - time))


def assert_same_features(served, trained):
    assert len(served) > 50
    for name in served[0]:
        expected = [record[name] for record in trained]
        exact = [float(np.float32(v)) if isinstance(v, float) else v for v in expected]
        assert [request[name] for request in served] == exact, name
        assert len(set(map(str, expected))) > 1, name


def test_candidate_features_at_serving_equal_those_in_training(service, service_run):
    watches = logged(service_run, "watches", "started_at")
    served, trained = [], []
    for record, watch in with_their_rows(service_run, "candidate", "label", watches):
        request = Request(watch["time"], watch["user_id"], context={"device": watch["device"]})
        features = candidate_examples(service_run.config).features
        served += as_rows(compute(features, service.moment(request)))
        trained.append(record)

    assert {request.pop("example_age") for request in served} == {0}
    assert_same_features(served, trained)


def test_ranker_features_at_serving_equal_those_in_training(service, service_run):
    impressions = logged(service_run, "impressions", "shown_at")
    served, trained = [], []
    for record, shown in list(with_their_rows(service_run, "ranker", "video", impressions))[::3]:
        context, seed = {"device": shown["device"]}, shown["seed_video_id"]
        at = service.moment(
            Request(shown["time"], record["user"], context=context, seed_video=seed)
        )
        candidate = {"moment": 0, "video": shown["video_id"], "source": shown["source"]}
        candidates = pa.Table.from_pylist([candidate | {"candidate_score": shown["source_score"]}])
        inputs = ranker_inputs(at, as_impressions(at, candidates), np.array([0]))
        del inputs[REQUEST_ROW]
        served += as_rows(inputs)
        trained.append(record)

    assert set(served[0]) == {f.name for f in ranker_examples(service_run.config).features}
    assert_same_features(served, trained)


def test_what_a_request_adds_comes_after_what_is_stored(service, service_run):
    def features(**added):
        at = service.moment(Request(service_run.summary.window.as_of, user, **added))
        return as_rows(compute(candidate_examples(service_run.config).features, at))[0]

    user = logged(service_run, "searches", "searched_at")[0]["user_id"]
    stored = features()
    assert features(history=["x", "y"], searches=["Red fox"], attributes={"age": 99}) == stored | {
        "history": [*stored["history"], "x", "y"][-50:],
        "searches": [*stored["searches"], "red", "fox", "red fox"],
        "user__age": 99,
    }


def test_query_features_are_computed_once_and_impression_features_for_each_video(service):
    at = service.moment(Request(0, history=["v1"]))
    candidates = service.funnel.lists(at, 5, ranked=False)
    inputs = ranker_inputs(at, as_impressions(at, candidates), np.zeros(5, np.int64))

    assert {name for name, values in inputs.items() if len(values) == 1} == {
        *("last_watched", "recently_watched", "seed_video", "context__device"),
        *("user__region", "user__language", "user__age"),
        *("user_click_rate", "user_seconds_per_impression"),
    }
    assert {len(values) for values in inputs.values()} == {1, 5}


def test_the_ranker_uses_the_source_and_its_score_only_if_it_knows_the_source(service, service_run):
    at = service.moment(Request(service_run.summary.window.as_of))
    known = logged(service_run, "impressions", "shown_at")[0]["source"]

    def watch_time(source, score):
        candidate = {"moment": 0, "video": "v99", "source": source, "candidate_score": score}
        shown = as_impressions(at, pa.Table.from_pylist([candidate]))
        return service.funnel.ranker(ranker_inputs(at, shown, np.array([0])))["watch_time"].item()

    assert watch_time(known, -9.0) != watch_time(known, 9.0)
    assert watch_time(known, np.nan) != watch_time("unknown", np.nan)
    assert watch_time("unknown", -9.0) == watch_time("unknown", 9.0)
