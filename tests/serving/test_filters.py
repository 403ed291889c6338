"""Allow and block lists, filters, other sources' candidates and similar videos."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextwatch.errors import InputError
from nextwatch.features.signals import user_click_rate
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.index import ScannIndex
from nextwatch.schemas.manifest import Manifest
from nextwatch.schemas.tables import Videos
from nextwatch.schemas.time import to_moment
from nextwatch.serving import Recommender, filters
from nextwatch.serving.removed import apply_catalogue
from nextwatch.serving.request import Request
from tests import funnels
from tests.tiny_logs import Logs, column, event, moments


def videos(rows):
    return column(rows, "video")


@pytest.fixture(params=[0, filters.MOST_SCORED], ids=["filtered", "scored"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(filters, "MOST_SCORED", request.param)


@pytest.mark.parametrize("size", [10_000, 25_000])
@pytest.mark.usefixtures("either_way")
def test_twelve_allowed_among_thousands_fill_a_list_of_ten(size):
    random = np.random.default_rng(0)
    vectors, query = (random.normal(size=(n, 8)).astype(np.float32) for n in (size, 1))
    ids = pa.array(map(str, range(size)))
    funnel = funnels.of_vectors(lambda at: query, ScannIndex.build(vectors, query), ids)
    parser = filters.FilterParser(funnel.corpus, Videos(path="videos", id="id"))
    watched, *allowed = np.argsort(-vectors @ query[0])[-12:].astype(str)
    at = moments(Logs([event("ann", watched, 1)]).timelines(), [event("ann", "", 2)])
    lists = funnel.lists(at, 10, filters=parser.parse([watched, *allowed], (), None))
    assert lists["video"].to_pylist() == allowed[:10]


@pytest.fixture(scope="module")
def catalogue(service_run):
    rows = pq.read_table(service_run.config_file.parent / "logs" / "videos.parquet").to_pylist()
    return {row[service_run.config.videos.id]: row for row in rows}


@pytest.fixture(scope="module")
def everything(service):
    return videos(service.recommend("u17", k=1_000, rank=False))


@pytest.mark.usefixtures("either_way")
def test_lists_and_filters_keep_the_order_of_what_is_left(
    service, service_run, catalogue, everything
):
    table = service_run.config.videos
    first = catalogue[next(video for video in everything if video in catalogue)]
    topic, channel, uploaded = first[table.topics][0], first[table.channel], first[table.uploaded]
    cases = [
        ({"block": everything[:200]}, lambda row, video: video not in everything[:200]),
        ({"allow": [*everything[-3:], "unknown"]}, lambda row, video: video in everything[-3:]),
        ({"allow": []}, lambda row, video: False),
        ({"where": {table.topics: topic}}, lambda row, video: topic in row.get(table.topics, ())),
        (
            {"where": {table.channel: [channel, "other"]}, "block": [first[table.id]]},
            lambda row, video: row.get(table.channel) == channel and row is not first,
        ),
        (
            {"where": {table.duration: {"min": 200, "max": 300}}},
            lambda row, video: 200 <= row.get(table.duration, 0) <= 300,
        ),
        (
            {"where": {table.uploaded: {"min": uploaded}}},
            lambda row, video: row and row[table.uploaded] >= uploaded,
        ),
    ]
    for options, admits in cases:
        expected = [video for video in everything if admits(catalogue.get(video, {}), video)]
        assert expected or options == {"allow": []}
        assert videos(service.recommend("u17", rank=False, **options)) == expected[:10]
        assert set(videos(service.recommend("u17", k=300, **options))) == set(expected)


def test_other_sources_are_ranked_with_ours_and_keep_their_name_and_score(service, everything):
    ours, watched = everything[0], service.watched("u17")[0]["video"]
    given = [{"video": "new", "source": "editors", "score": 0.5}, "new", 7, ours, watched, "barred"]
    rows = service.recommend("u17", k=999, candidates=given, block=["barred"])
    by_video = {row["video"]: (row["source"], row["candidate_score"]) for row in rows}
    assert sorted(videos(rows)) == sorted([*everything, "new", "7"])
    assert (by_video["new"], by_video["7"]) == (("editors", 0.5), ("external", None))
    assert by_video[ours][0].startswith("nextwatch-")
    assert max(videos(rows).index(own) for own in ("new", "7")) < 52


def test_arguments_may_be_arrays_generators_or_none(service):
    expected = service.recommend("u17", ["v1", "v2"], block=["v3"])
    given = {"block": (own for own in ["v3"]), "searches": None, "candidates": None}
    assert service.recommend("u17", np.array(["v1", "v2"]), **given) == expected
    assert service.recommend(candidates=[{"video": "v1", "score": 2**40 + 1}])


def test_a_whole_float_is_the_id_that_it_is_in_the_logs(cycle):
    assert cycle.recommend(7.0) == cycle.recommend("7")
    assert "7" not in videos(cycle.recommend(k=99, block=[7.0]))


def test_impressions_in_a_request_do_not_count_as_skipped(service):
    def rate(**added):
        at = service.moment(Request(to_moment(service.manifest.as_of), "u17", **added))
        return user_click_rate(at)[0]

    assert rate(impressions=["v1", "v2"], history=["v1"]) == rate() > 0


def test_without_a_ranker_other_sources_change_nothing(cycle):
    assert cycle.recommend("a", candidates=["new"]) == cycle.recommend("a")


def test_similar_videos_share_a_topic_far_more_often_than_chance(service, service_run, catalogue):
    topics = {video: set(row[service_run.config.videos.topics]) for video, row in catalogue.items()}
    known = [video for video in service.funnel.corpus.videos.to_pylist() if video in topics][:50]

    def shared(pairs):
        return np.mean([bool(topics[one] & topics.get(other, set())) for one, other in pairs])

    alike = [(video, other) for video in known for other in videos(service.similar(video, 3))]
    assert all(video != other for video, other in alike)
    assert shared(alike) > 2 * shared((one, other) for one in known for other in known)


def test_similar_videos_obey_the_lists_and_fill_k(service, everything):
    rows = service.similar(everything[0], k=1_000)
    assert len(rows) == len(service.funnel.corpus.videos) - 1
    assert 1 >= rows[0]["score"] > rows[-1]["score"] >= -1
    assert videos(service.similar(everything[0], 2, allow=videos(rows)[-3:])) == videos(rows)[-3:-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block": [float("nan")]}, "block: expected text or a whole number"),
        ({"time": 1_772_323_200}, "time: expected a time"),
        ({"allow": "v1"}, "allow: expected a list"),
        ({"where": {"colour": "red"}}, "where: no column 'colour'"),
        ({"where": {"uploaded_at": "2026-01-01"}}, "expected min or max"),
        ({"where": {"uploaded_at": {"min": "soon"}}}, "expected a time"),
        ({"candidates": [{"id": "v1"}]}, "candidates: expected a video"),
        ({"candidates": [{"video": "v1", "score": float("nan")}]}, "a finite score"),
    ],
)
def test_a_bad_argument_is_named(service, options, message):
    with pytest.raises(InputError, match=message):
        service.recommend("u17", **options)


def test_no_other_source_brings_back_a_video_that_was_taken_down(service_run, everything, tmp_path):
    bundle = shutil.copytree(service_run.summary.bundle, tmp_path / "bundle")
    gone = [everything[0], "never watched"]
    catalogue = Catalogue(pa.table({"video": everything[1:]}), pa.array(gone))
    apply_catalogue(catalogue, bundle, Manifest.read(bundle))
    rows = Recommender.load(bundle).recommend("u17", k=999, candidates=[*gone, "new"])
    assert sorted(videos(rows)) == sorted([*everything[1:], "new"])
