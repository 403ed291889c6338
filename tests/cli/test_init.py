import gzip
from datetime import timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from nextwatch.pipeline.simulator import Service, simulate
from nextwatch.schemas.config_file import load_config
from tests.commands import json_lines

ROWS = [(f"{n % 7 + 1}", f"{n % 11 + 100}", 1_770_000_000 + 600 * n) for n in range(60)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def init(command, folder):
    """The settings that are proposed for some files, each given as its lines."""

    def run(files, encoding="utf-8"):
        for name, lines in files.items():
            (folder / name).parent.mkdir(exist_ok=True, parents=True)
            content = "\n".join(lines).encode(encoding)
            (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        printed = command("init", *files)
        assert printed.strip() == (folder / "nextwatch.yaml").read_text().strip()
        return yaml.safe_load(printed)

    return run


@pytest.fixture
def checked(command):
    return lambda: json_lines(command("check", "nextwatch.yaml", "--json"))[0]


def log(header, pattern):
    return [*header, *(pattern.format(*row, n % 2, n=n) for n, row in enumerate(ROWS))]


def test_a_simulated_services_folder_gives_its_own_config(command, folder):
    config_file = simulate(Service(users=200, videos=80, days=3), folder)
    command("init", "logs", "--out", "proposed.yaml")
    assert load_config(folder / "proposed.yaml").tables == load_config(config_file).tables


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        (["user_id,video_id,ts"], "{},{},{}"),
        (["Views;;", "", "Viewer ID;Content ID;Started At"], "{};{};{}"),
        ([",movieId,userId,timestamp"], "{n},{1},{0},{2}000"),
        (["kunde\tfilmnummer\tzeit"], "{}\t{}\t{}"),
        ([], "{}::{}::5::{}"),
        ([], '{{"item": {1}, "event_time": {2}, "member_id": "{0}", "extra": {{"a": 1}}}}'),
    ],
)
def test_user_video_and_time_are_found_in_any_layout(init, checked, header, pattern):
    init({"export.txt": log(header, pattern)})
    watches = checked()["watches"]
    assert (watches["rows"], watches["users"], watches["videos"]) == (60, 7, 11)
    assert watches["first"].startswith("2026-02-02")


def test_a_log_with_clicks_is_both_tables_and_its_outcomes_are_no_features(init, checked):
    header = ["user_id,video_id,time_ms,is_click,play_time_ms,is_like,tab"]
    config = init({"log.csv.gz": log(header, "{0},{1},{2}000,{3},{n}00,{3},{3}")})
    assert config["watches"]["where"] == {"is_click": 1}
    assert config["watches"]["context"] == config["impressions"]["context"] == ["tab"]
    assert "is_like" not in str(config)
    assert (checked()["watches"]["rows"], checked()["impressions"]["rows"]) == (30, 60)
    assert checked()["watches"]["units"] == {"time_ms": "ms", "play_time_ms": "ms"}


def test_files_without_headers_or_utf_8_are_marked_for_checking(init, checked, folder):
    files = {
        "ratings.dat": log([], "{}::{}::5::{}"),
        "users.dat": [f"{n}::{'FM'[n % 2]}::{n}" for n in range(1, 30)],
        "movies.dat": [f"{n}::Été {n}, A, B, C::Drama|Comedy" for n in range(100, 111)],
        "README": ["Some words."],
    }
    config = init(files, "latin-1")
    assert (config["videos"]["title"], config["videos"]["topics"]) == ("column2", "column3")
    assert [table["rows"] for table in checked().values()] == [60, 29, 11]
    text = (folder / "nextwatch.yaml").read_text()
    assert "# Check: it is not utf-8" in text
    assert "# Not used: README" in text


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["logs/2026-02-02.csv"], "logs/*.csv"),
        (
            [f"y=2026/d={n}/part-000-{n}a3e4567-e89b-12d3-a456-42661417400{n}.csv" for n in (2, 3)],
            "y=*/d=*/part-*.csv",
        ),
        (["top100.csv"], "top100.csv"),
    ],
)
def test_daily_files_become_a_glob_that_takes_in_tomorrows(init, names, pattern):
    config = init(dict.fromkeys(names, log(["user,video,time"], "{},{},{}")))
    assert config["watches"]["path"] == pattern


def test_the_watch_log_is_told_from_its_neighbours(init):
    config = init(
        {
            "sessions.csv": log(["user_id,plan,created_at,device"], "{0},{1},{2},{3}"),
            "tags.csv": log(["user,video,time,tag"], "{},{},{},x")[:9],
            "videos.csv": log(["video_id,user_id,created_at"], "{n},{0},{2}"),
            "watches.csv": log(["user,video,time"], "{},{},{}"),
        }
    )
    assert (config["watches"]["path"], config["videos"]["channel"]) == ("watches.csv", "user_id")


def test_a_warehouses_column_types_are_understood(command, checked, folder):
    users, videos, times = zip(*ROWS, strict=True)
    columns = {
        "USER_ID": list(map(Decimal, users)),
        "VIDEO_ID": videos,
        "VIEW_TIME": pa.array(times, pa.timestamp("s")),
        "INSERTED_AT": pa.array(times, pa.timestamp("s")),
        "WATCH_DURATION": [timedelta(seconds=90)] * 60,
        "EVENT_TYPE": [Decimal(1), Decimal(2)] * 30,
        "PAYLOAD": [b"\xff"] * 60,
    }
    pq.write_table(pa.table(columns), folder / "export.parquet")
    printed = command("init", "export.parquet")
    assert "and not INSERTED_AT?\n  time: VIEW_TIME" in printed
    assert (checked()["watches"]["rows"], checked()["watches"]["mean_watch_seconds"]) == (60, 90)


@pytest.mark.parametrize("time", ["03/04/2026", "46091.25"])
def test_what_is_ambiguous_is_said_and_not_guessed(init, folder, time):
    config = init({"log.csv": log(["user,video,date"], "{},{}," + time)})
    assert not {"time_format", "time_unit"} & set(config["watches"])
    assert "watches.time_" in (folder / "nextwatch.yaml").read_text()


def test_a_columns_name_stays_text(init):
    header = '{{"user": {}, "video": {}, "time": {}, "x\\nseed: 5": 1}}'
    assert set(init({"log.jsonl": log([], header)})) == {"output", "watches"}


def test_an_earlier_runs_output_is_not_taken_for_logs(init):
    lines = log(["user,video,time"], "{},{},{}")
    files = {"log.csv": lines[:9], "out/metadata.sqlite": [], "out/artifacts/all.csv": lines}
    assert init(files)["watches"]["path"] == "log.csv"


def test_an_existing_config_is_never_replaced(command, folder):
    (folder / "log.csv").write_text("\n".join(log(["user,video,time"], "{},{},{}")))
    (folder / "nextwatch.yaml").write_text("mine")
    assert "watches:" in command("init", "log.csv")
    assert (folder / "nextwatch.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "matches no file"),
        (b"", "it has no rows"),
        (b"a,b\n1,2\n", "the columns ['a', 'b']"),
        ("user,video,time\n".encode("utf-16"), "--encoding"),
        (b"PAR1\x15 cut", "cannot be read"),
    ],
)
def test_files_that_are_no_log_are_named(command, folder, content, message):
    if content is not None:
        (folder / "file").write_bytes(content)
    assert message in command("init", "file", status=2)
