"""Runs the simulation and writes its files, a day at a time."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.pipeline.simulator import logs
from nextwatch.pipeline.simulator.audience import Audience
from nextwatch.pipeline.simulator.catalogue import Catalogue
from nextwatch.pipeline.simulator.service import FIRST_DAY, Service
from nextwatch.pipeline.simulator.traffic import Columns, Traffic
from nextwatch.pipeline.simulator.viewers import Viewers

Exporters = dict[str, Callable[[Columns], pa.Table]]


def simulate(service: Service, folder: Path) -> Path:
    """Writes a simulated service's logs under `folder`, and returns the path of their config.

    The same `service` gives the same files. They replace an earlier simulation's in that folder.
    """
    return simulate_viewers(service, folder)[0]


def simulate_viewers(service: Service, folder: Path) -> tuple[Path, Viewers]:
    """The same, with the viewers as they are at the end."""
    # Queries have a stream of their own, so that leaving them out changes nothing else.
    video_rng, user_rng, traffic_rng, query_rng = np.random.default_rng(service.seed).spawn(4)
    videos = Catalogue(video_rng, service)
    audience = Audience(user_rng, service)
    traffic = Traffic(traffic_rng, service, audience, videos)

    exporters: Exporters = {"watches": logs.watches}
    if service.impressions:
        exporters["impressions"] = logs.impressions
    if service.searches:
        exporters["searches"] = partial(logs.searches, videos=videos, rng=query_rng)

    root = folder / "logs"
    root.mkdir(parents=True, exist_ok=True)
    _remove_daily_files(root)
    pq.write_table(logs.users(audience), root / "users.parquet")
    pq.write_table(logs.videos(videos), root / "videos.parquet")
    for day in range(service.days):
        _write_day(traffic.day(day), exporters, root, f"{FIRST_DAY + day}.parquet")

    config = folder / "nextwatch.yaml"
    config.write_text(logs.config(service), encoding="utf-8")
    return config, traffic.viewers


def _remove_daily_files(root: Path) -> None:
    """The config's globs would pick up the last days of an earlier, longer simulation."""
    for log in ("watches", "impressions", "searches"):
        for file in (root / log).glob("????-??-??.parquet"):
            file.unlink()


def _write_day(
    batches: Iterable[dict[str, Columns]], exporters: Exporters, root: Path, name: str
) -> None:
    writers: dict[str, pq.ParquetWriter] = {}
    with ExitStack() as open_files:
        for batch in batches:
            for log, export in exporters.items():
                table = export(batch[log])
                if log not in writers:
                    (root / log).mkdir(exist_ok=True)
                    writer = pq.ParquetWriter(root / log / name, table.schema)
                    writers[log] = open_files.enter_context(writer)
                writers[log].write_table(table)
