"""The two whole runs that the tests share. Each takes most of a minute, whatever its size."""

import gc
import os

import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import settings

from nextwatch.cli.main import main
from nextwatch.pipeline.simulator import Service, simulate
from tests.commands import LOCAL_RUNNER, Run
from tests.tiny_logs import CYCLE, Logs, in_turn

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Each worker keeps to its own cores, since the libraries' idle threads spin."""
    if worker := getattr(config, "workerinput", None):
        cores, number = sorted(os.sched_getaffinity(0)), int(worker["workerid"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[number :: worker["workercount"]] or cores)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays with one worker, and so do all the files that need the two whole runs.

    Those go first and the other slow files next, so that no worker is left with one at the end.
    """
    sharing = {item.path for item in items if {"service_run", "cycle_run"} & {*item.fixturenames}}
    for item in items:
        group = "whole-runs" if item.path in sharing else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: (item.path not in sharing, item.path.parent.name != "pipeline"))


@pytest.fixture(scope="module", autouse=True)
def _small_heap():
    """A run collects garbage after each stage, which need not visit what earlier tests left."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def service_run(tmp_path_factory):
    """A small simulated service with every table, by `nextwatch run --json`.

    Its catalogue lacks the first 30 videos and lists the next 30 twice.
    """
    service = Service(users=800, videos=300, days=10, watches_per_user=15)
    config_file = simulate(service, tmp_path_factory.mktemp("service"))
    catalogue = config_file.parent / "logs" / "videos.parquet"
    pq.write_table(pq.read_table(catalogue).take([*range(30, 60), *range(30, 300)]), catalogue)
    settings = yaml.safe_load(config_file.read_text())
    settings["videos"]["partial"] = True
    config_file.write_text(yaml.safe_dump(settings))
    return Run.of(config_file, "--json", "--set", "gate.enabled=false")


@pytest.fixture(scope="session")
def cycle_run(tmp_path_factory):
    """Only watches, by local_runner.py. User n starts at video n and watches five in turn."""
    users = [*CYCLE, *(f"u{n}" for n in range(len(CYCLE), 300))]
    watches = [
        watch
        for n, user in enumerate(users)
        for watch in in_turn(user, (CYCLE * 2)[n % len(CYCLE) :][:5], start=n / 30)
    ]
    config_file = Logs(watches).write(tmp_path_factory.mktemp("cycle"))
    return Run.of(config_file, command=[LOCAL_RUNNER])


@pytest.fixture(scope="session")
def service(service_run):
    return _recommender(service_run)


@pytest.fixture(scope="session")
def cycle(cycle_run):
    return _recommender(cycle_run)


@pytest.fixture
def command(capfd):
    """Runs a command in this process, which spares loading TensorFlow again."""

    def run(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        printed = capfd.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def _recommender(run):
    from nextwatch.serving import Recommender

    return Recommender.load(run.summary.bundle)
