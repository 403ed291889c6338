"""The simulated service, judged by the files that it writes."""

import subprocess
import sys
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml

from nextwatch.pipeline.simulator import Service, simulate, traffic
from nextwatch.pipeline.simulator.arrays import NONE, Groups, PairSet, earlier_copies
from nextwatch.schemas import tables

SMALL = Service(users=200, videos=300, days=7, watches_per_user=10)
SECTIONS = {
    "watches": tables.Watches,
    "impressions": tables.Impressions,
    "searches": tables.Searches,
    "users": tables.Users,
    "videos": tables.Videos,
}
VIEWS = """
    CREATE TABLE catalogue AS
    SELECT *, topics[1] AS topic, topics[2] AS subject,
        regexp_matches(title, '[!:]') AS clickbait,
        regexp_replace(title, ', part .*', '') AS work,
        try_cast(regexp_extract(title, ', part (.*)', 1) AS int) AS part
    FROM videos;
    CREATE TABLE plays AS
    SELECT *, seconds_watched / duration_seconds AS share
    FROM watches JOIN catalogue USING (video_id);
"""


class Logs:
    def __init__(self, service, folder):
        self.config = simulate(service, folder)
        self.db = duckdb.connect(config={"threads": 1})
        for name in SECTIONS:
            path = folder / "logs" / name
            rows = pq.read_table(path if path.is_dir() else path.with_suffix(".parquet"))
            self.db.from_arrow(rows).create(name)
        self.db.execute(VIEWS)

    def row(self, query):
        return self.db.sql(query).fetchall()[0]

    def value(self, query):
        return self.row(query)[0]

    def ratio(self, measure, condition, rows):
        """The mean of `measure` where the condition holds, over its mean elsewhere."""
        mean = f"avg(({measure})::double)"
        return self.value(
            f"SELECT {mean} FILTER ({condition}) / {mean} FILTER (NOT ({condition})) FROM {rows}"
        )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return Logs(Service(), tmp_path_factory.mktemp("demo"))


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*.parquet")}


def test_the_demo_has_its_stated_size(demo):
    counts = {name: demo.value(f"SELECT count(*) FROM {name}") for name in SECTIONS}
    assert (counts["users"], counts["videos"]) == (3_000, 1_500)
    assert counts["watches"] == pytest.approx(70_000, rel=0.05)
    assert counts["impressions"] == pytest.approx(150_000, rel=0.1)


def test_the_config_is_valid_and_names_real_columns(demo):
    config = yaml.safe_load(demo.config.read_text())
    assert config["ranker"] == {"matches": {"language": "language"}}
    for name, section in SECTIONS.items():
        assert list(demo.config.parent.glob(config[name]["path"]))
        wanted = {column.source for column in section.model_validate(config[name]).wanted}
        assert wanted == set(demo.db.table(name).columns)


@pytest.mark.parametrize(
    ("log", "time"),
    [("watches", "started_at"), ("impressions", "shown_at"), ("searches", "searched_at")],
)
def test_each_file_holds_its_own_day(demo, log, time):
    files = sorted((demo.config.parent / "logs" / log).iterdir())
    assert (len(files), files[0].name) == (21, "2026-03-01.parquet")
    for file in files:
        days = pq.read_table(file)[time].to_numpy().astype("datetime64[D]")
        assert (days == np.datetime64(file.stem)).all()


def test_the_seed_decides_the_files(tmp_path):
    for name, seed in {"first": 0, "again": 0, "other": 1}.items():
        simulate(replace(SMALL, seed=seed), tmp_path / name)
    assert contents(tmp_path / "first") == contents(tmp_path / "again")
    assert contents(tmp_path / "first") != contents(tmp_path / "other")


def test_leaving_logs_out_changes_nothing_else(tmp_path):
    simulate(SMALL, tmp_path / "all")
    config = simulate(replace(SMALL, impressions=False, searches=False), tmp_path / "bare")
    assert set(yaml.safe_load(config.read_text())) == {"output", "watches", "users", "videos"}
    assert len(list((tmp_path / "bare/logs").iterdir())) == 3
    assert contents(tmp_path / "bare").items() < contents(tmp_path / "all").items()


def test_a_second_simulation_replaces_the_first(tmp_path):
    simulate(SMALL, tmp_path)
    simulate(replace(SMALL, days=2), tmp_path)
    assert len(list((tmp_path / "logs/watches").iterdir())) == 2


@pytest.mark.parametrize(
    "service",
    [
        Service(users=2_000, days=7, watches_per_user=3, turnover=0),
        Service(users=40, videos=5_000, days=3, watches_per_user=200, turnover=0.9),
        Service(users=300, videos=200, days=100, watches_per_user=5),
    ],
)
def test_other_shapes_keep_their_mean_and_turnover(service, tmp_path):
    logs = Logs(service, tmp_path)
    assert logs.value("SELECT count(*) FROM watches") == pytest.approx(service.watches, rel=0.1)
    new = logs.value("SELECT avg((uploaded_at >= '2026-03-01 00:00:00Z')::int) FROM videos")
    assert new == pytest.approx(service.turnover)


def test_the_smallest_service_runs(tmp_path):
    logs = Logs(Service(users=1, videos=1, days=30, watches_per_user=20), tmp_path)
    assert logs.value("SELECT count(*) FROM plays") > 0


def test_a_busy_day_is_written_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(traffic, "WATCHES_PER_BATCH", 100)
    logs = Logs(SMALL, tmp_path)
    assert pq.ParquetFile(tmp_path / "logs/watches/2026-03-04.parquet").num_row_groups > 1
    assert logs.value("SELECT count(*) FROM watches") == pytest.approx(SMALL.watches, rel=0.15)


@pytest.mark.parametrize("setting", [{"users": 0}, {"days": -1}, {"turnover": 1}])
def test_an_impossible_shape_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Service(**setting)


def test_it_loads_no_framework():
    code = "import sys, nextwatch.pipeline.simulator; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tensorflow", "apache_beam", "pandas"} & set(loaded)


def test_titles_are_distinct_and_name_their_subject(demo):
    assert demo.value("SELECT count(DISTINCT title) FROM catalogue") == 1_500
    assert demo.value("SELECT bool_and(contains(lower(title), subject)) FROM catalogue")


def test_activity_is_skewed(demo):
    counts = "(SELECT count(*) AS n FROM watches GROUP BY user_id)"
    assert demo.value(f"SELECT quantile_cont(n, 0.99) / median(n) FROM {counts}") > 5


def test_some_keen_users_join_late(demo):
    late = "count(*) >= 15 AND min(started_at) > '2026-03-12'"
    assert (
        demo.value(f"SELECT count(*) FROM (SELECT 1 FROM watches GROUP BY user_id HAVING {late})")
        > 15
    )


def test_users_keep_to_a_few_topics(demo):
    pairs = """(SELECT user_id, work, topic FROM plays WHERE hash(user_id) % 40 = 0) a
        JOIN (SELECT user_id, work, topic FROM plays WHERE hash(user_id) % 40 = 0) b
        ON a.work != b.work"""
    assert demo.ratio("a.topic = b.topic", "a.user_id = b.user_id", pairs) > 2


def test_users_grow_loyal_to_channels(tmp_path):
    # The demo has too few channels on a subject to tell loyalty from taste.
    logs = Logs(Service(users=300, videos=20_000, days=7), tmp_path)
    pairs = "plays a JOIN plays b ON a.subject = b.subject AND a.work != b.work"
    assert logs.ratio("a.channel = b.channel", "a.user_id = b.user_id", pairs) > 2


@pytest.mark.parametrize("trait", ["region", "age // 25", "users.language"])
def test_tastes_follow_who_the_user_is(demo, trait):
    def largest_gap(group):
        return demo.value(f"""
            WITH counts AS (
                SELECT {group} AS cohort, topic, count(*) AS n
                FROM plays JOIN users USING (user_id) GROUP BY ALL),
            shares AS (SELECT topic, n / sum(n) OVER (PARTITION BY cohort) AS share FROM counts)
            SELECT avg(gap) FROM (SELECT stddev(share) AS gap FROM shares GROUP BY topic)""")

    assert largest_gap(trait) > 2 * largest_gap("hash(user_id) % 4")


def test_users_prefer_their_language(demo):
    rows = "impressions JOIN users u USING (user_id) JOIN videos v USING (video_id)"
    assert demo.ratio("clicked", "u.language = v.language", rows) > 1.5


def test_episodes_are_uploaded_and_watched_in_order(demo):
    assert demo.value("""
        SELECT bool_and(a.uploaded_at <= b.uploaded_at)
        FROM catalogue a JOIN catalogue b ON a.work = b.work AND a.part < b.part""")
    assert (
        demo.value("""
        SELECT avg((step = 1)::int) FROM (
            SELECT part - lag(part) OVER (PARTITION BY user_id, work ORDER BY started_at) AS step
            FROM plays)""")
        > 0.7
    )


def test_nothing_is_watched_or_shown_before_its_upload(demo):
    assert demo.value("SELECT bool_and(started_at >= uploaded_at) FROM plays")
    assert demo.value(
        "SELECT bool_and(shown_at >= uploaded_at) FROM impressions JOIN videos USING (video_id)"
    )


def test_uploads_trend_and_fade(demo):
    first_days, later_days = demo.row("""
        SELECT count(*) FILTER (age < 3), count(*) FILTER (age >= 10 AND age < 13) FROM (
            SELECT epoch(started_at - uploaded_at) / 86400 AS age FROM plays
            WHERE uploaded_at BETWEEN '2026-03-01' AND '2026-03-08')""")
    assert first_days > 2 * later_days


def test_a_search_precedes_a_watch_on_its_subject(demo):
    searches, matched = demo.row("""
        SELECT count(*), count(*) FILTER (
            contains(query, subject) AND epoch(started_at - searched_at) < 15)
        FROM searches s ASOF LEFT JOIN plays p ON s.user_id = p.user_id AND searched_at < started_at
    """)
    assert matched == searches > 3_000


def test_clickbait_is_clicked_often_and_abandoned_early(demo):
    assert demo.ratio("clicked", "clickbait", "impressions JOIN catalogue USING (video_id)") > 1.5
    assert demo.ratio("share", "clickbait", "plays") < 0.5


def test_watch_time_follows_interest_and_duration(demo):
    assert demo.value("SELECT bool_and(share > 0 AND share <= 1) FROM plays")
    assert demo.ratio("seconds_watched", "duration_seconds > 420", "plays") > 1.5
    rows = "plays JOIN users USING (user_id)"
    assert demo.ratio("share", "plays.language = users.language", rows) > 1.1


def test_longer_videos_play_on_a_tv(demo):
    assert demo.ratio("duration_seconds", "device = 'tv'", "plays") > 1.1


def test_users_rarely_rewatch(demo):
    assert demo.value("SELECT count(DISTINCT (user_id, video_id)) / count(*) FROM watches") > 0.97


def test_a_page_has_one_user_time_and_seed_and_no_video_twice(demo):
    assert demo.value("""
        SELECT bool_and(coherent) FROM (
            SELECT count(DISTINCT (user_id, shown_at, seed_video_id)) = 1
                AND count(DISTINCT video_id) = count(*) AS coherent
            FROM impressions GROUP BY page_id)""")


def test_the_seed_is_the_last_watch_except_on_home_pages(demo):
    assert 0.2 < demo.value("SELECT avg((seed_video_id IS NULL)::int) FROM impressions") < 0.8
    assert demo.value("""
        SELECT bool_and(seed_video_id = w.video_id) FROM impressions i
        ASOF JOIN watches w ON i.user_id = w.user_id AND shown_at > started_at""")


def test_clicks_reach_the_watch_log_but_most_watches_come_from_elsewhere(demo):
    assert demo.value("SELECT bool_and(clicked = (seconds_watched > 0)) FROM impressions")
    clicks = demo.value("SELECT count(*) FROM impressions WHERE clicked")
    assert clicks == demo.value("""
        SELECT count(*) FROM impressions JOIN watches USING (user_id, video_id, seconds_watched)
        WHERE epoch(started_at - shown_at) BETWEEN 1 AND 11""")
    assert 0.1 < clicks / demo.value("SELECT count(*) FROM watches") < 0.5


def test_sources_differ_and_their_scores_are_a_noisy_guide(demo):
    assert demo.ratio("clicked", "source = 'trending'", "impressions") < 0.8
    assert 0.05 < demo.value("SELECT corr(source_score, clicked::int) FROM impressions") < 0.4


def test_skipped_videos_are_shown_again_and_clicked_less(demo):
    rows = """(
        SELECT clicked, row_number() OVER (PARTITION BY user_id, video_id ORDER BY shown_at) AS nth
        FROM impressions)"""
    assert demo.value(f"SELECT avg((nth > 1)::int) FROM {rows}") > 0.1
    assert demo.ratio("clicked", "nth > 1", rows) < 0.7


def test_groups_draw_by_weight_within_the_group():
    groups = Groups(np.array([1, 0, 1, 2, 1]), groups=4)
    groups.weigh(np.array([1.0, 5, 3, 0, 0]))
    drawn = groups.draw(np.random.default_rng(0), np.tile([0, 1, 2, 3, NONE], (4_000, 1)))
    assert [set(column) for column in drawn.T] == [{1}, {0, 2}, {NONE}, {NONE}, {NONE}]
    assert (drawn[:, 1] == 2).mean() == pytest.approx(0.75, abs=0.03)


def test_a_pair_set_forgets_nothing_and_invents_little():
    users, videos = np.divmod(np.arange(10_000), 100)
    pairs = PairSet(capacity=10_000)
    pairs.add(users, videos)
    assert pairs.has(users, videos).all()
    assert pairs.has(users, videos + 100).mean() < 0.04


def test_earlier_copies_agrees_with_a_loop():
    values = np.random.default_rng(0).integers(5, size=50).tolist()
    expected = [values[:place].count(value) for place, value in enumerate(values)]
    assert earlier_copies(np.array(values)).tolist() == expected
