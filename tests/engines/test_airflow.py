"""The compiled DAG on real Airflow, which `make test-airflow` installs apart."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from nextwatch.runs.history import past_runs
from tests.commands import nextwatch
from tests.nights import Nights, date

BIN = Path(__file__).parents[2] / "build" / "engines" / "airflow" / "bin"


class Airflow:
    def __init__(self, home):
        self.home = home
        (home / "dags").mkdir()
        self("db", "migrate", check=True)

    def __call__(self, *arguments, check=False):
        settings = {"AIRFLOW_HOME": str(self.home), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
        command = [BIN / "airflow", *arguments]
        return subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, check=check
        )

    def night(self, days):
        """What the run printed, and the state and the tries of each of its tasks."""
        process = self("dags", "test", "nextwatch", f"{date(days)}T03:00:00+00:00")
        latest = "SELECT run_id FROM dag_run ORDER BY id DESC LIMIT 1"
        select = f"SELECT task_id, state, try_number FROM task_instance WHERE run_id = ({latest})"
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            tasks = {name: (state, tries) for name, state, tries in database.execute(select)}
        return process.stdout + process.stderr, tasks


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return Nights.of(
        tmp_path_factory.mktemp("it's a $service {{ x }}"),
        days=6,
        keep=3,
        serving={"update_every": "1h"},
    )


@pytest.fixture(scope="module")
def airflow(service, tmp_path_factory):
    airflow = Airflow(tmp_path_factory.mktemp("airflow"))
    dag = airflow.home / "dags" / "nextwatch_dag.py"
    process = nextwatch("compile", service.config_file, "--to", "airflow", "--out", dag)
    assert process.returncode == 0, process.stderr
    dag.write_text(dag.read_text().replace("timedelta(minutes=10)", "timedelta(0)"))
    return airflow


def test_airflow_has_no_tfx():
    assert subprocess.run([BIN / "python", "-c", "import tfx"], check=False).returncode


def test_a_night_publishes_and_continues_from_a_run_by_hand(airflow, service):
    before = service.run(5)
    printed, tasks = airflow.night(6)
    assert set(tasks.values()) == {("success", 1)}, printed
    run = past_runs(service.output)[-1]
    assert (f"{run.as_of:%Y-%m-%d}", run.outcome) == (date(6), "published")
    assert set(tasks) == {"Report", *(stage.name for stage in run.stages)}
    assert service.live == run.bundle
    assert f"from {before.bundle.name}" in printed


def test_the_second_dag_updates_the_live_bundle(airflow, service):
    before = service.live
    service.export(6)
    process = airflow("dags", "test", "nextwatch_update")
    service.file(6).unlink()
    assert service.live == f"{before}.1", process.stdout + process.stderr


def test_a_refusal_skips_the_rest_and_fails_the_report_without_a_retry(airflow):
    printed, tasks = airflow.night(7)
    assert (tasks["Validate"], tasks["Report"]) == (("skipped", 1), ("failed", 1)), printed
    assert tasks["Publish"][0] == "skipped"
    assert "2026-03-08 00:00 UTC is missing" in printed


def test_a_crash_is_retried_and_fails_its_own_task(airflow, service):
    service.output.metadata.write_text("not a database")
    printed, tasks = airflow.night(6)
    assert tasks["Ingest"] == ("failed", 3), printed
    assert tasks["Report"][0] == "upstream_failed"
