import json

from tests.commands import NEXTWATCH, python
from tests.tiny_logs import Logs, event, in_turn

WATCHES = [
    *[event("ann", "a", 1, watch_time=10)] * 2,
    event("ann", "b", 2.5, watch_time=30),
    event("bob", "a", 2),
    event("bob", None, 3, watch_time=5),
]


def test_it_reports_what_the_logs_hold_without_loading_a_framework(tmp_path):
    config_file = Logs(WATCHES, settings={"max_rejected": 0.5}).write(tmp_path, files=2)

    process = python("-X", "importtime", NEXTWATCH, "check", config_file, "--json")

    expected = {
        "rows": 3,
        "users": 2,
        "videos": 2,
        "rejected": 1,
        "duplicates": 1,
        "first": "2026-03-02T00:00:00Z",
        "last": "2026-03-03T12:00:00Z",
        "mean_watch_seconds": 20,
        "missing": {"watch_time": 1},
        "heaviest_users": {"ann": 2, "bob": 1},
    }
    assert expected.items() <= json.loads(process.stdout)["watches"].items()
    assert " duckdb" in process.stderr
    assert " tensorflow" not in process.stderr
    assert " apache_beam" not in process.stderr
    assert not (tmp_path / "out").exists()


def test_it_fails_where_a_run_would_refuse_the_rejected_rows(tmp_path, command):
    message = command("check", Logs(WATCHES).write(tmp_path), status=2)
    assert "1 of 5 rows cannot be used" in message


def test_it_names_a_user_past_the_limit(tmp_path, command):
    logs = Logs(in_turn("[red]robot", "abcde"), settings={"max_user_events": 2})
    printed = " ".join(command("check", logs.write(tmp_path)).split())
    assert "3 past max_user_events for the user '[red]robot'" in printed
    assert "Heaviest users '[red]robot' (5)" in printed
