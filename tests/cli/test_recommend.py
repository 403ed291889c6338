import csv

import pyarrow.parquet as pq
import pytest

from tests.commands import json_lines, nextwatch
from tests.tiny_logs import CYCLE, column


@pytest.fixture
def recommend(command, cycle_run):
    return lambda *options, **expected: command(
        "recommend", cycle_run.summary.bundle, *options, **expected
    )


def test_json_for_everyone_is_all_that_is_printed(service_run):
    process = nextwatch("recommend", service_run.output.current, "--all", "-k", 2, "--json")
    assert (process.returncode, process.stderr) == (0, "")
    rows = json_lines(process.stdout)
    assert column(rows, "rank") == [1, 2] * service_run.summary.logs.users
    assert {"user", "rank", "video", "score", "source"} <= set(rows[0])


def test_a_user_gets_what_the_python_interface_gives(recommend, cycle):
    assert json_lines(recommend("--user", "007", "-k", 3, "--json")) == cycle.recommend("007", k=3)


@pytest.mark.parametrize(
    ("history", "following"),
    [("a,b", "c"), ("c,007", "7"), ('%0A,"x,y"', "=1+1"), ('a b,"a\nb"', "日本語")],
)
def test_a_history_is_a_line_of_csv(recommend, history, following):
    (row,) = json_lines(recommend("--history", history, "-k", 1, "--json"))
    assert (row["user"], row["video"]) == (None, following)


def test_no_rank_gives_candidate_scores(command, service_run, service):
    options = ["--user", "stranger", "--no-rank", "--json"]
    rows = json_lines(command("recommend", service_run.output.current, *options))
    assert rows == service.recommend("stranger", rank=False)


def test_the_table_shows_control_characters_instead_of_printing_them(recommend):
    assert r"a\nb" in recommend("--history", "a b", "-k", 1)


def test_parquet_holds_every_users_list_with_ids_unchanged(recommend, tmp_path):
    assert recommend("--all", "-k", 1, "--out", tmp_path / "lists.parquet") == ""
    lists = pq.read_table(tmp_path / "lists.parquet").to_pylist()
    assert len(lists) == 300
    assert set(CYCLE) <= set(column(lists, "user"))
    assert set(column(lists, "video")) <= set(CYCLE)


def test_the_beam_job_gives_each_users_own_list(command, service_run, service, tmp_path):
    options = ["--all", "--out", tmp_path / "lists.parquet", "--beam=--direct_num_workers=2"]
    command("recommend", service_run.output.current, *options)
    lists = pq.read_table(tmp_path / "lists.parquet").to_pylist()
    assert [file.name for file in tmp_path.iterdir()] == ["lists.parquet"]
    assert len(lists) == 10 * service_run.summary.logs.users
    for start in range(0, len(lists), 500):
        expected = service.recommend(lists[start]["user"])
        assert column(lists[start : start + 10], "video") == column(expected, "video")


def test_csv_keeps_a_spreadsheet_from_running_an_id_as_a_formula(recommend, tmp_path):
    recommend("--user", "@stranger", "-k", 100, "--out", tmp_path / "lists.csv")
    with (tmp_path / "lists.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert sorted(column(rows, "video")) == sorted([*CYCLE[:-1], "'=1+1"])
    assert set(column(rows, "user")) == {"'@stranger"}
    assert len([float(score) for score in column(rows, "score")]) == len(CYCLE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "expected --user or --history"),
        (["--all", "--user", "a"], "expected --user or --history"),
        (["--history", "a\nb"], "--history"),
        (["--all", "--out", "lists.xlsx"], "ends in .parquet or .csv"),
        (["--all", "--out", "nowhere/lists.csv"], "there is no folder nowhere"),
        (["--all", "--out", "folder.csv"], "is a folder"),
        (["--all", "--out", "/proc/lists.csv"], "cannot write there"),
    ],
)
def test_bad_options_exit_with_2(recommend, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.csv").mkdir()
    assert message in recommend(*options, status=2)
