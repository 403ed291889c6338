"""What every counted source must do, and what each one is for."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from nextwatch.errors import InputError
from nextwatch.schemas.time import HOUR
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.request import Request
from nextwatch.serving.sources import COUNTED, WatchLog, co_watch, co_watch_counts, counted_sources
from nextwatch.serving.sources.stored import StoredSources
from tests.jobs import Jobs
from tests.tiny_logs import Logs, day, event, in_turn, random_logs

LOGS = random_logs(0, users=30, videos=40, events=600).with_settings({"split.holdout": "2d"})


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """The same logs in one shard, in five, and with another hold-out."""

    def moved(rows):
        return [row | {"video": "v1"} if row["time"] >= day(18) else row for row in rows]

    variants = [LOGS.with_settings({"shards": n}) for n in (1, 5)]
    variants.append(replace(variants[0], watches=moved(LOGS.watches)))
    return [Jobs(own.write(tmp_path_factory.mktemp("sources")), day(20)) for own in variants]


@pytest.fixture(scope="module")
def midway(tmp_path_factory):
    """With data that ends in the middle of the others' hold-out."""
    return Jobs(LOGS.write(tmp_path_factory.mktemp("midway")), day(19))


def everyone(jobs):
    (timelines,) = jobs.store.timeline_groups(0)
    users = np.arange(len(timelines.activity.users))
    rows = {
        "user": users,
        "time": np.full(len(users), day(18)),
        "context__device": ["tv"] * len(users),
    }
    return replace(
        Request(day(18)).moment(jobs.store, None), timelines=timelines, rows=pa.table(rows)
    )


def all_signals(jobs, kind, at):
    corpus, (source,) = jobs.counted(kind.name)
    return source.scores(at).signals(np.tile(np.arange(len(corpus)), (len(at), 1)))


@pytest.mark.parametrize("kind", COUNTED, ids=lambda kind: kind.name)
class TestEverySource:
    def test_it_has_a_finite_signal_for_each_weight(self, jobs, kind):
        corpus, (source,) = jobs[0].counted(kind.name)
        for at in (
            everyone(jobs[0]),
            Request(day(99), history=["unknown"]).moment(jobs[0].store, None),
        ):
            signals = source.scores(at).signals(np.tile(np.arange(-1, len(corpus)), (len(at), 1)))
            assert signals.shape == (len(at), len(corpus) + 1, len(source.weights))
            assert np.isfinite(signals).all()

    def test_neither_the_shards_nor_the_hold_out_change_it(self, jobs, kind):
        first, *others = (all_signals(own, kind, everyone(jobs[0])) for own in jobs)
        assert first.std() > 0
        assert all(np.allclose(own, first, atol=1e-4) for own in others)

    def test_a_score_depends_on_no_other_moment_or_candidate(self, jobs, kind):
        at, (_, (source,)) = everyone(jobs[0]), jobs[0].counted(kind.name)
        together, rows = all_signals(jobs[0], kind, at), np.array([[7, 3]])
        for moment in range(0, len(at), 5):
            alone = source.scores(at.take([moment])).signals(rows)
            assert np.allclose(alone[0], together[moment, rows[0]], atol=1e-5)

    def test_a_replayed_update_gives_the_counts_of_a_run_at_its_time(self, jobs, midway, kind):
        stored, at = StoredSources(jobs[1].counts(), jobs[1].store.catalogue), everyone(jobs[0])
        assert np.diff(stored.ends).tolist() == [2 * HOUR] * 23
        (replayed,) = stored.counted([kind.name], corpus := stored.corpus(day(19)), jobs[1].config)
        whole, (counted,) = midway.counted(kind.name, whole_window=True)
        found, expected = (
            source.scores(at).signals(np.tile(own.rows(whole.videos), (len(at), 1)))
            for source, own in ((replayed, corpus), (counted, whole))
        )
        assert np.allclose(found, expected, atol=1e-4)
        assert not np.allclose(found, all_signals(jobs[1], kind, at), atol=1e-4)

    def test_it_nominates_distinct_videos(self, jobs, kind):
        corpus, sources = jobs[0].counted(kind.name)
        rankings = Funnel(corpus, sources).nominations(everyone(jobs[0])).ranked(sources[0], 10)
        assert max(own.shape[1] for own in rankings) == 10
        assert all(
            len(set(rows[rows >= 0])) == np.sum(rows >= 0) for own in rankings for rows in own
        )


def counted_links(users, rows, videos, shards=1):
    parts = [users % shards == shard for shard in range(shards)]
    logs = [WatchLog(users[own], rows[own], 0 * rows[own], pa.table({})) for own in parts]
    merged = co_watch.CoWatch.merge([co_watch_counts.sequences(log) for log in logs])
    starts, others, strengths = co_watch_counts.scaled(co_watch_counts.neighbours(merged, videos))
    links = np.zeros((videos, videos, 3))
    links[np.arange(videos).repeat(np.diff(starts)), others] = strengths
    return links


@pytest.mark.parametrize("shards", [1, 3])
def test_links_are_counted_as_by_a_loop(shards):
    random = np.random.default_rng(0)
    users, rows = np.sort(random.integers(6, size=400)), random.integers(30, size=400)
    pairs, totals = np.zeros((32, 32, 3)), np.zeros((32, 3))
    weights = (
        (np.arange(400) - users.searchsorted(users)).clip(max=co_watch_counts.WIDE) + 1
    ) ** -0.5
    for place, user in enumerate(users):
        totals[rows[place]] += [1, 1, weights[place] / weights.mean()]
        for other in np.flatnonzero(users == user):
            gap, weight = other - place, weights[max(other, place)]
            near = [1 / own if 0 < own <= co_watch_counts.NEAR else 0 for own in (gap, -gap)]
            pairs[rows[place], rows[other]] += [
                *near,
                weight * (0 < abs(gap) <= co_watch_counts.WIDE),
            ]
    pairs *= pairs[:, :, 0].sum() / pairs.sum(axis=(0, 1))
    pairs[range(32), range(32)] = 0
    expected = pairs * (totals[:, None] + 3) ** -0.5 * (totals + 3) ** -0.25
    assert np.allclose(counted_links(users, rows, 32, shards), expected, rtol=1e-4)


def test_a_large_catalogue_keeps_its_strongest_links_and_more_of_the_popular(monkeypatch):
    users, rows = np.arange(60_000) // 60, np.random.default_rng(0).zipf(1.5, 60_000) % 200
    whole = counted_links(users, rows, 200).sum(axis=2)
    monkeypatch.setattr(co_watch_counts, "MOST_LINKS", 2_000)
    is_kept = counted_links(users, rows, 200).any(axis=2)
    assert 1_700 < is_kept.sum() <= 2_000
    assert is_kept[1].sum() > 10 * is_kept[150].sum() > 0
    assert all(
        own[kept].min() >= own[~kept].max() for own, kept in zip(whole, is_kept, strict=True)
    )


def test_co_watch_signals_are_those_of_a_loop(jobs):
    at, (corpus, (source,)) = everyone(jobs[0]), jobs[0].counted("co-watch")
    links = np.zeros((len(corpus), len(corpus), 3))
    rows = np.arange(len(corpus)).repeat(np.diff(source.links.starts))
    links[rows, source.links.others] = source.links.kinds

    def summed(links, history, reach):
        parts = [np.exp(-back / reach) * links[row] for back, row in enumerate(history) if row >= 0]
        return sum(parts, 0 * links[0])

    expected = [
        np.hstack(
            [summed(own, history, r) for own in (links, links**0.5) for r in co_watch.REACHES]
        )
        for history in corpus.history(at, co_watch.HISTORY)
    ]
    assert np.allclose(np.expm1(all_signals(jobs[0], co_watch.CoWatch, at)), expected, atol=1e-3)

    pulls = [summed(links, own[:6], 2) @ [1, 0.5, 1] for own in corpus.history(at, 6)]
    nominees = source.scores(at).rankings()[0](np.arange(len(at)), 5, None)
    found = np.where(nominees >= 0, np.take_along_axis(np.array(pulls), nominees, axis=1), 0)
    assert np.allclose(found, -np.sort(-np.array(pulls))[:, :5], atol=1e-4)


def nominated(jobs, name, **request):
    corpus, sources = jobs.counted(name, whole_window=True)
    at = Request(jobs.window.as_of, **request).moment(jobs.store, None)
    rankings = Funnel(corpus, sources).nominations(at).ranked(sources[0], 5)
    return [corpus.videos.take(own[0]).to_pylist() for own in rankings]


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    watches = [
        *(event(f"a{n}", "classic", 1, device="tv") for n in range(50)),
        *(event(f"b{n}", "yesterday", 9, device="phone") for n in range(30)),
        *(event(f"c{n}", "breaking", 9.999, device="phone") for n in range(3)),
    ]
    uploads = {"classic": 0, "yesterday": 8.9, "breaking": 9.9, "unwatched": 9.95, "tomorrow": 11}
    videos = [{"id": video, "uploaded": day(on)} for video, on in uploads.items()]
    return Jobs(Logs(watches, videos=videos).write(tmp_path_factory.mktemp("news")), day(10))


def test_trending_has_half_lives_from_minutes_to_the_whole_window(news):
    firsts = [own[0] for own in nominated(news, "trending")]
    assert list(dict.fromkeys(firsts)) == ["breaking", "yesterday", "classic"]


@pytest.mark.parametrize(
    ("device", "videos"),
    [("tv", ["classic"]), ("phone", ["yesterday", "breaking"]), ("car", []), (None, [])],
)
def test_trending_in_a_context(news, device, videos):
    assert nominated(news, "context", context={"device": device}) == [videos]


def test_new_uploads_are_those_that_are_out(news):
    assert nominated(news, "new") == [["unwatched", "breaking", "yesterday", "classic"]]


@pytest.mark.parametrize(
    ("repeating", "setting", "offered"),
    [(40, "auto", [["song"]]), (2, "auto", []), (40, False, []), (0, True, [["song", "film"]])],
)
def test_only_what_people_repeat_is_offered_again(tmp_path, repeating, setting, offered):
    watches = [
        watch
        for n in range(100)
        for watch in in_turn(f"u{n}", ["song", "film", *["song"] * (n < repeating)], step=1)
    ]
    jobs = Jobs(Logs(watches, settings={"serving.rewatch": setting}).write(tmp_path))
    assert nominated(jobs, "rewatch", history=["film", "song"]) == offered


@pytest.mark.parametrize(
    ("name", "message"),
    [("cowatch", "cannot import 'cowatch'.*co-watch"), ("pathlib.Path", "is no CountedSource")],
)
def test_a_name_that_is_no_source_is_refused(name, message):
    with pytest.raises(InputError, match=f"serving.sources: .*{message}"):
        counted_sources(["all", name])
