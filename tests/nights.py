"""A service that exports a folder a day. Its users watch a few videos of a cycle, in turn."""

import resource
import shutil
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from nextwatch.bundles.bundle import Bundle
from nextwatch.bundles.output import Output
from nextwatch.pipeline.run import run_pipeline
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.time import to_datetime
from tests.tiny_logs import day, in_turn

CYCLE = "abcdefghijklmnopqrst"
SEE_LIVE = {"LiveBundle", "Validate", "Gate", "Publish"}


def date(number):
    return f"{to_datetime(day(number)):%Y-%m-%d}"


def usual_day(number, users=100, cycle=CYCLE):
    """Each user's watches run over the midnight before, so that the hold-out has histories."""
    starts = [(f"u{own}-{n}", own + 0.98, n) for own in (number - 1, number) for n in range(users)]
    watches = [
        watch | {"seconds": 30 + n}
        for user, start, n in starts
        for watch in in_turn(user, (cycle * 2)[n % len(cycle) :][:4], start=start)
    ]
    return [watch for watch in watches if day(number) <= watch["time"] < day(number + 1)]


@dataclass(frozen=True)
class Nights:
    folder: Path

    @classmethod
    def of(cls, folder, days, **settings):
        columns = {"user": "user", "video": "video", "time": "time", "watch_time": "seconds"}
        config = {
            "watches": {"path": "watches", **columns},
            "split": {"holdout": "1d"},
            "candidate": {"epochs": 5},
            "shards": 2,
        }
        nights = cls(folder)
        nights.config_file.write_text(yaml.safe_dump(config | settings))
        for number in range(days):
            nights.export(number)
        return nights

    @property
    def config_file(self):
        return self.folder / "nextwatch.yaml"

    @property
    def output(self):
        return Output(load_config(self.config_file).output)

    @property
    def live(self):
        """The version, of a bundle that is checked to be whole."""
        return Bundle.open(self.output.current).manifest.version

    def file(self, number):
        return self.folder / "watches" / f"dt={date(number)}" / "part-0.parquet"

    def export(self, number, watches=None):
        self.file(number).parent.mkdir(parents=True, exist_ok=True)
        table = pa.Table.from_pylist(usual_day(number) if watches is None else watches)
        pq.write_table(table, self.file(number), compression="none")

    def save(self):
        shutil.copytree(self.folder, f"{self.folder}-saved", symlinks=True)

    def restore(self):
        """Puts the logs and the output back as they were saved."""
        shutil.rmtree(self.folder)
        shutil.copytree(f"{self.folder}-saved", self.folder, symlinks=True)

    def run(self, days, *overrides, until="publish"):
        """On the first so many days."""
        return run_pipeline(load_config(self.config_file, overrides), date(days), until)


def rerun(summary):
    return {stage.name for stage in summary.stages if not stage.cached} - SEE_LIVE


def run_within(service, days, largest_file):
    """For a process of its own."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    service.run(days)
