"""The command line, in a process of its own."""

import json
import os
import re
import runpy
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from nextwatch.bundles.output import Output
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.summary import RunSummary

LOCAL_RUNNER = Path(__file__).parents[1] / "local_runner.py"
NEXTWATCH = Path(sys.executable).with_name("nextwatch")


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def nextwatch(*arguments):
    return python(NEXTWATCH, *arguments)


def as_program(module, arguments):
    """As `python -m`, for a process that is there already."""
    os.chdir("/")
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


@contextmanager
def serving(link):
    """A client of `nextwatch serve`, on a free port of loopback."""
    command = [NEXTWATCH, "serve", link, "--port", "0", "--poll", "0.1"]
    environment = {name: own for name, own in os.environ.items() if name != "NEXTWATCH_TOKEN"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", line := process.stderr.readline())
            assert address, line
            with httpx.Client(base_url=address[0], timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.kill()


def json_lines(text):
    """Strictly: NaN and Infinity are not JSON."""

    def refuse(constant):
        raise ValueError(constant)

    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]


@dataclass(frozen=True)
class Run:
    """A run that succeeded."""

    config_file: Path
    process: subprocess.CompletedProcess
    summary: RunSummary

    @classmethod
    def of(cls, config_file, *options, command=(NEXTWATCH, "run")):
        process = python(*command, config_file, *options)
        assert process.returncode == 0, process.stderr
        latest = max(Output(load_config(config_file).output).runs.iterdir())
        return cls(config_file, process, RunSummary.read(latest))

    @property
    def config(self):
        return load_config(self.config_file)

    @property
    def output(self):
        return Output(self.config.output)

    def files(self, stage, split="train"):
        return sorted(self.output.examples(stage).glob(f"Split-{split}/*"))
