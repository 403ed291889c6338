"""Whole commands on simulated logs, beside the usual Beam and TFX code."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from harness import NETWORK, NEXTWATCH, ROUNDS, Timed, peer, plain_watches, run, scratch, timed

from nextwatch.pipeline.simulator import Service
from nextwatch.schemas.time import to_datetime

PER_USER = 10
WATCHES_PER_USER = 50


def to_records() -> None:
    for watches in (200_000, 20_000_000):
        _compare(f"Logs to TFRecords, {watches:,} events", watches, "row_by_row", "examples", {})


def to_bundle() -> None:
    """With the peer's network and Keras's one epoch. We also evaluate, refresh and index."""
    same = {"preset": "paper", "candidate": NETWORK | {"epochs": 1}, "gate": {"enabled": False}}
    _compare("Logs to bundle, 5,000,000 events", 5_000_000, "stock_tfx", "publish", same)


def _settings(watches: int) -> dict[str, Any]:
    users = watches // WATCHES_PER_USER
    service = Service(users, 20_000, 14, WATCHES_PER_USER, impressions=False, searches=False)
    return {"watches": plain_watches(service), "examples": {"per_user": PER_USER, "repeat": False}}


def _compare(title: str, watches: int, other: str, until: str, further: dict[str, Any]) -> None:
    settings, rounds = _settings(watches) | further, []
    for _ in range(ROUNDS):
        with scratch() as folder:
            ours = run(folder, settings, "--until", until)
            again = run(folder, settings, "--until", until)
            cutoff = to_datetime(ours.summary.window.cutoff).isoformat()
            theirs = peer(other, settings["watches"]["path"], folder / other, cutoff, PER_USER)
        print(f"  {_stages(ours)}; {other} {theirs.seconds:.1f} s, {theirs.peak_gb:.1f} GB")
        rounds.append([ours.seconds, theirs.seconds, theirs.seconds / ours.seconds, again.seconds])
    figures = "{:.1f} s; the peer {:.1f} s; {:.1f}x. A rerun: {:.1f} s (medians)"
    print(f"{title}:", figures.format(*np.median(rounds, axis=0)), flush=True)


def _stages(ours: Timed) -> str:
    stages = ", ".join(f"{stage.name} {stage.seconds:.1f}" for stage in ours.summary.stages)
    return f"{ours.seconds:.1f} s, {ours.peak_gb:.1f} GB ({stages})"


def shapes() -> None:
    """The same watches in other kinds of files, to TFRecords."""
    settings = _settings(5_000_000)
    days = Path(settings["watches"]["path"]).parent
    watches = pq.read_table(days, columns=["user_id", "video_id", "started_at"])
    padded = {name: pc.utf8_lpad(watches[name], 36, "0") for name in ("user_id", "video_id")}
    is_anonymous = np.arange(len(watches)) % 2 == 0
    skewed = watches.set_column(0, "user_id", pc.if_else(is_anonymous, "-", watches["user_id"]))
    parquet, csv = pq.write_table, pyarrow.csv.write_csv
    kinds: dict[str, tuple[pa.Table, Callable[[pa.Table, Path], None], int]] = {
        "14 Parquet files": (watches, parquet, 14),
        "one Parquet file": (watches, parquet, 1),
        "2,000 Parquet files": (watches, parquet, 2_000),
        "14 CSV files": (watches, csv, 14),
        "one CSV file": (watches, csv, 1),
        "2,000 CSV files": (watches, csv, 2_000),
        "ids of 36 characters": (pa.table(padded | {"started_at": watches[2]}), parquet, 14),
        "one user with half the events": (skewed, parquet, 14),
    }
    for name, (table, write, files) in kinds.items():
        with scratch() as folder:
            (folder / "logs").mkdir()
            size = -(-len(table) // files)
            for number in range(files):
                write(table.slice(number * size, size), folder / "logs" / f"{number}")
            own = settings | {"watches": settings["watches"] | {"path": "logs"}}
            ours = run(folder, own, "--until", "examples")
            check = timed(NEXTWATCH, "check", folder / "nextwatch.yaml")
            print(f"{name}: {_stages(ours)}; check {check.seconds:.1f} s")
