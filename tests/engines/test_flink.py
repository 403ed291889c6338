"""The same Beam jobs on another engine, by config alone. `make test-flink` installs what it needs.

Apache Flink is skipped without Java or its jar. Beam's own portable job service takes the same
options, and always runs. The workers of both are processes that have only the built wheel.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import portpicker
import psutil
import pytest

from nextwatch.pipeline.simulator import Service, simulate
from nextwatch.schemas.summary import RunSummary
from tests.commands import nextwatch
from tests.jobs import records_in

ENGINES = Path(__file__).parents[2] / "build" / "engines"
JAR, WORKER = ENGINES / "flink-job-server.jar", ENGINES / "worker" / "bin"
ON_LOOPBACK = ("jobmanager.bind-host", "taskmanager.bind-host", "rest.bind-address")

WORKER_POOL = """
import sys
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer as Pool
Pool.start(use_process=True, port=int(sys.argv[1]), host="localhost")[1].wait_for_termination()
"""
JOB_SERVICE = """
import socket, sys, threading
from apache_beam.runners.portability.local_job_service import LocalJobServicer
from grpc._server import _Server

# The service would open its workers' ports on every interface.
add_port, socket.getfqdn = _Server.add_insecure_port, lambda: "localhost"
_Server.add_insecure_port = lambda self, at: add_port(self, at.replace("[::]", "localhost"))
(service := LocalJobServicer()).start_grpc_server(int(sys.argv[1]))
threading.Event().wait()
"""


@contextmanager
def serving(command, port, log):
    with log.open("w") as stream:
        process = psutil.Popen(
            list(map(str, command)),
            stdout=stream,
            stderr=subprocess.STDOUT,
            cwd="/",
            env={"PATH": f"{WORKER}:{os.environ['PATH']}"},
        )
    try:
        while not _is_open(port):
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        listening = [own.laddr.ip for own in process.net_connections() if own.status == "LISTEN"]
        assert all(ip_address(own.removeprefix("::ffff:")).is_loopback for own in listening)
        yield
    finally:
        for own in [*process.children(recursive=True), process]:
            with suppress(psutil.Error):
                own.kill()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def flink(folder, port):
    if not (JAR.exists() and shutil.which("java")):
        pytest.skip("Flink needs Java 17, and its job server from Maven Central")
    (folder / "config.yaml").write_text("".join(f"{key}: 127.0.0.1\n" for key in ON_LOOPBACK))
    ports = [f"--job-port={port}", "--artifact-port=0", "--expansion-port=0"]
    server = ["java", "-jar", JAR, "--job-host=127.0.0.1", f"--flink-conf-dir={folder}", *ports]
    return server, "--parallelism=2"


def portable_job_service(folder, port):
    return [WORKER / "python", "-c", JOB_SERVICE, port], "--direct_num_workers=2"


@pytest.fixture(scope="module")
def config_file(tmp_path_factory):
    service = Service(users=300, videos=100, days=6, watches_per_user=12)
    return simulate(service, tmp_path_factory.mktemp("service"))


@pytest.fixture(scope="module")
def local(config_file):
    return make_examples(config_file)


@pytest.fixture(scope="module", params=[flink, portable_job_service])
def distributed(request, config_file, tmp_path_factory):
    """The run, and what the pool of workers logged."""
    folder = tmp_path_factory.mktemp("engine")
    jobs, pool = (portpicker.pick_unused_port() for _ in range(2))
    server, parallelism = request.param(folder, jobs)
    workers = [WORKER / "python", "-c", WORKER_POOL, pool]
    options = [
        *("--runner=PortableRunner", f"--job_endpoint=localhost:{jobs}", parallelism),
        *("--environment_type=EXTERNAL", f"--environment_config=localhost:{pool}"),
    ]
    with serving(server, jobs, folder / "jobs.log"), serving(workers, pool, folder / "pool.log"):
        run = make_examples(config_file, f"output={folder}/out", f"beam={json.dumps(options)}")
    return run, (folder / "pool.log").read_text()


def make_examples(config_file, *settings):
    options = [word for setting in settings for word in ("--set", setting)]
    process = nextwatch("run", config_file, "--until", "examples", "--json", *options)
    assert process.returncode == 0, process.stderr
    return RunSummary.model_validate_json(process.stdout)


@pytest.mark.parametrize("network", ["Candidate", "Ranker"])
@pytest.mark.parametrize("split", ["train", "eval"])
def test_raw_and_transformed_records_equal_the_local_ones(distributed, local, network, split):
    def records(run):
        files = sorted(run.output_of(f"{network}Examples").glob(f"Split-{split}/*"))
        return records_in(files), records_in(files, run.output_of(f"{network}Transform"))

    assert records(distributed[0]) == records(local)
    assert len(records(local)[0]) > 50


def test_every_job_had_worker_processes(distributed):
    run, log = distributed
    jobs = [stage for stage in run.stages if not stage.name.endswith(("Statistics", "Validator"))]
    assert log.count("Starting worker with command") >= len(jobs)


def test_the_workers_have_the_wheel_and_not_this_checkout():
    script = "import nextwatch.components as own; print(own.__file__)"
    found = subprocess.check_output([WORKER / "python", "-c", script], cwd="/", text=True)
    assert found.startswith(str(WORKER.parent / "lib"))
