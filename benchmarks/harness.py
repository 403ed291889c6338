"""What the benchmarks share: simulated logs, the peers' environments, and timed commands."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import yaml

from nextwatch.pipeline.simulator import Service, simulate
from nextwatch.schemas.summary import RunSummary

BENCHMARKS = Path(__file__).parent
KEPT = BENCHMARKS.parent / "build" / "benchmarks"
"""Logs and environments, which take minutes to make."""
NEXTWATCH = Path(sys.executable).with_name("nextwatch")
ROUNDS = 3
"""Of a comparison, whose sides take turns. The medians count."""
NETWORK = {"width": 64, "layers": [256, 128, 64], "negatives": 1024, "batch_size": 1024}
"""The candidate network that the peers are given too."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_gb: float
    printed: str

    @property
    def summary(self) -> RunSummary:
        return RunSummary.model_validate_json(self.printed)

    @property
    def figures(self) -> dict[str, Any]:
        """A script's last line."""
        return json.loads(self.printed.splitlines()[-1])


def timed(*command: object) -> Timed:
    """The whole command, start-up included."""
    with TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        for stream in (out, errors):
            stream.seek(0)
        if status:
            sys.exit(errors.read()[-5_000:])
        return Timed(seconds, usage.ru_maxrss * 1024 / 1e9, out.read())


def run(folder: Path, settings: dict[str, Any], *options: str) -> Timed:
    """`nextwatch run`, with its config and its output in `folder`."""
    config = folder / "nextwatch.yaml"
    config.write_text(yaml.safe_dump(settings))
    return timed(NEXTWATCH, "run", config, "--json", *options)


def peer(script: str, *arguments: object) -> Timed:
    """In an environment of its own if it has a requirements file, and otherwise in ours."""
    file, python = BENCHMARKS / "peers" / f"{script}.py", Path(sys.executable)
    if (requirements := file.with_suffix(".txt")).exists():
        uv, python = python.with_name("uv"), KEPT / script / "bin" / "python"
        timed(uv, "venv", "--allow-existing", "--python", sys.executable, KEPT / script)
        timed(uv, "pip", "install", "--compile-bytecode", "--python", python, "-r", requirements)
    return timed(python, file, *arguments)


def simulated(service: Service) -> dict[str, Any]:
    """The settings that read a simulated service's logs, which are made on first use."""
    folder = KEPT / f"service-{sha256(repr(service).encode()).hexdigest()[:8]}"
    config = folder / "nextwatch.yaml"
    settings = yaml.safe_load(
        (config if config.exists() else simulate(service, folder)).read_text()
    )
    for section in settings.values():
        if isinstance(section, dict) and "path" in section:
            section["path"] = str(folder / section["path"])
    return settings


def plain_watches(service: Service) -> dict[str, str]:
    """Only who watched what and when, which is all that the peers use."""
    watches = simulated(service)["watches"]
    return {key: watches[key] for key in ("path", "user", "video", "time")}


def movielens_settings(sequences: Path) -> dict[str, Any]:
    """The sequences have an order but no times, so there is no example age."""
    columns = {"user": "user_id", "video": "movie_id", "time": "position", "time_unit": "s"}
    return {
        "watches": {"path": str(sequences.resolve()), **columns},
        "split": {"holdout": "last-watch"},
        "examples": {"per_user": "all", "example_age": False},
    }


def print_means(title: str, runs: list[dict[str, dict[str, float]]]) -> None:
    """Of figures by recommender and metric, with their standard deviation between the runs."""
    print(title)
    for name, metrics in runs[0].items():
        figures = {metric: [float(own[name][metric]) for own in runs] for metric in metrics}
        cells = (f"{key} {mean(own):.3f} ± {stdev(own):.3f}" for key, own in figures.items())
        print(f"  {name:<24}", "   ".join(cells), flush=True)


@contextmanager
def serving(bundle: Path) -> Iterator[tuple[int, int]]:
    """The port and the process id of `nextwatch serve`, on loopback."""
    command = [NEXTWATCH, "serve", bundle, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.search(r"http://\S+:(\d+)", server.stderr.readline())[1]), server.pid
        finally:
            server.terminate()


def post(connection: HTTPConnection, body: dict[str, Any]) -> None:
    """By the standard library, whose client takes the least from the server's cores."""
    headers = {"Content-Type": "application/json"}
    connection.request("POST", "/recommend", json.dumps(body).encode(), headers)
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status == 200, text


@contextmanager
def scratch() -> Iterator[Path]:
    KEPT.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=KEPT) as folder:
        yield Path(folder)
