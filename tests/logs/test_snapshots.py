"""Of several rows for one id in `users` or `videos`, the latest holds."""

import pyarrow as pa
import pytest

from nextwatch.errors import InputError
from nextwatch.runs.closing_summary import rows_read
from tests.jobs import Jobs
from tests.tiny_logs import Logs, in_turn

VIDEOS = {"path": "videos", "id": "id", "title": "title", "where": {"state": "public"}}


@pytest.fixture
def ingested(tmp_path):
    def ingest(files, table="videos", header="id,title,state", **settings):
        for name, lines in files.items():
            (file := tmp_path / table / name / "part.csv").parent.mkdir(parents=True)
            file.write_text("\n".join([header, *lines.split()]))
        section = VIDEOS if table == "videos" else {"path": table, "id": "id"}
        watches = [watch for n in range(20) for watch in in_turn(f"u{n}", "abcd", start=n)]
        return Jobs(Logs(watches, settings={table: section | settings}).write(tmp_path))

    return ingest


def titles(jobs):
    return dict(zip(*jobs.store.catalogue.videos.to_pydict().values(), strict=True))


def offered(jobs, videos="abcd"):
    return "".join(pa.array(videos).filter(jobs.store.catalogue.offers(pa.array(videos))).tolist())


FULL = "a,A,public b,B,public c,C,public d,D,public"


def test_the_latest_snapshot_wins_before_where_and_what_it_lacks_is_gone(ingested):
    jobs = ingested({"dt=2026-03-01": FULL, "dt=2026-03-02": "a,Z,public b,B,hidden c,C,public"})
    assert titles(jobs) == {"a": "Z", "c": "C"}
    assert offered(jobs) == "ac"
    assert rows_read(jobs.summary.tables["videos"]) == (
        "2 rows; 1 filtered out; 4 replaced by later rows"
    )


def test_a_video_that_is_public_again_is_back(ingested):
    jobs = ingested({"20260301": FULL.replace("A,public", "A,hidden"), "20260302": FULL})
    assert offered(jobs) == "abcd"


def test_small_files_after_a_snapshot_are_changes_to_it(ingested):
    jobs = ingested({"20260301": FULL, "20260302": "b,B,hidden", "20260303": "e,E,public"})
    assert offered(jobs, "abcdef") == "acde"


def test_files_by_day_of_upload_add_up(ingested):
    days = {"20260301": "a,A,public b,B,public", "20260302": "c,C,public e,E,public"}
    assert offered(ingested(days), "abcde") == "abce"


def test_a_snapshot_that_was_cut_short_is_not_taken_for_changes(ingested):
    jobs = ingested({"20260301": FULL, "20260302": FULL, "20260303": "a,A,public"})
    with pytest.raises(InputError, match=r"lacks the videos of 75% .*videos\.partial"):
        _ = jobs.window


@pytest.mark.parametrize(("partial", "expected"), [(True, "acd"), (False, "a")])
def test_the_setting_says_what_a_table_that_lacks_most_videos_means(ingested, partial, expected):
    jobs = ingested(
        {"all": "a,A,public b,B,hidden"} if partial else {"all": "a,A,public"}, partial=partial
    )
    assert jobs.window.users
    assert offered(jobs) == expected


@pytest.mark.parametrize("rows", ["", "a,A,hidden b,B,hidden c,C,hidden"])
def test_a_table_that_offers_nothing_stops_the_run(ingested, rows):
    with pytest.raises(InputError, match="no video could be offered"):
        _ = ingested({"all": rows}).window


def test_a_column_orders_the_rows_of_one_file(ingested):
    rows = "a,Z,public,2026-03-02 a,A,public,2026-03-01 b,B,hidden,2026-03-02 b,B,public,2026-03-01"
    jobs = ingested({"log": rows}, header="id,title,state,changed", updated="changed")
    assert titles(jobs) == {"a": "Z"}
    assert jobs.summary.tables["videos"].conflicts == 0


@pytest.mark.parametrize(
    ("must_pass", "expected", "conflicts"), [("all", "acd", 2), ("any", "abcd", 1)]
)
def test_rows_in_no_order_are_counted_as_conflicts(ingested, must_pass, expected, conflicts):
    jobs = ingested({"all": f"{FULL} a,Z,public b,B,hidden c,C,public"}, must_pass=must_pass)
    counts = jobs.summary.tables["videos"]
    assert offered(jobs) == expected
    assert (counts.conflicts, counts.duplicates) == (conflicts, 1)


def test_users_follow_their_latest_snapshot_too(ingested):
    days = {"20260301": "u1,DE u2,DE u3,DE", "20260302": "u1,KR u2,DE"}
    jobs = ingested(days, "users", "id,region", categorical=["region"])
    users = pa.concat_tables(jobs.store.activity(n).users for n in range(jobs.summary.shards))
    regions = dict(zip(*users.to_pydict().values(), strict=True))
    assert (regions["u1"], regions["u2"], regions["u3"]) == ("KR", "DE", None)


@pytest.mark.parametrize(
    "names",
    [
        ("videos_20260301060000", "videos_20260302060000"),
        ("videos20260301", "videos20260302"),
        ("2026-03-01T06", "2026-03-01T18"),
        ("videos-2026-02", "videos-2026-03"),
        ("year=2026/month=3/day=9", "year=2026/month=3/day=10"),
    ],
)
def test_snapshots_are_told_by_any_usual_spelling_of_their_time(ingested, names):
    assert offered(ingested(dict(zip(names, [FULL, FULL[11:]], strict=True)))) == "bcd"


def test_each_series_of_files_has_its_own_latest_snapshot(ingested):
    days = {"films/20260301": "e,E,public", "clips/20260301": FULL, "clips/20260302": FULL[11:]}
    assert offered(ingested(days), "abcde") == "bcde"


def test_an_empty_first_day_is_no_snapshot(ingested):
    days = {"20260301": "", "20260302": "a,A,public", "20260303": "b,B,public"}
    assert offered(ingested(days)) == "ab"


def test_snapshots_are_recognised_again_after_a_purge(ingested):
    days = {
        f"2026030{day}": " ".join(f"v{n},V,public" for n in range(count))
        for day, count in enumerate([100, 40, 39], 1)
    }
    assert len(titles(ingested(days))) == 39


def test_a_takedown_without_a_time_holds(ingested):
    rows = "a,A,public,2026-03-01 a,A,hidden, b,B,public,2026-03-01"
    assert titles(ingested({"log": rows}, header="id,title,state,at", updated="at")) == {"b": "B"}
