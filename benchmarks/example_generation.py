"""Times simulated logs to gzipped TFRecords, beside a row-by-row Beam job. Imports are left out.

python benchmarks/example_generation.py [--watches 2000000]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import apache_beam as beam
import tensorflow as tf
from row_by_row import write_examples

from nextwatch.components.examples.job import ExampleJob
from nextwatch.components.ingest.job import ingest_logs
from nextwatch.components.split import choose_window
from nextwatch.features.store import Store
from nextwatch.pipeline.beam_options import beam_options
from nextwatch.pipeline.simulator import Service, simulate
from nextwatch.pipeline.terminal import libraries_logging_to
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import candidate_examples
from nextwatch.schemas.summary import Window
from nextwatch.schemas.time import to_datetime

WATCHES_PER_USER = 50


def ours(config: Config) -> Window:
    def pipeline() -> beam.Pipeline:
        return beam.Pipeline(argv=beam_options(config))

    logs, examples = config.output / "logs", config.output / "examples"
    examples.mkdir(parents=True)
    store = Store(logs, config, ingest_logs(pipeline(), config, logs).last_event + 1)
    window = choose_window(pipeline(), store, logs)
    ExampleJob(candidate_examples(config), store, window, examples).run(pipeline())
    return window


def count_records(folder: Path) -> int:
    records = tf.data.TFRecordDataset(list(map(str, folder.glob("*.gz"))), "GZIP")
    return sum(len(batch) for batch in records.batch(10_000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--watches", type=int, default=2_000_000)
    watches = parser.parse_args().watches
    service = Service(
        users=watches // WATCHES_PER_USER,
        videos=20_000,
        days=14,
        watches_per_user=WATCHES_PER_USER,
        impressions=False,
        searches=False,
    )
    with TemporaryDirectory() as scratch, libraries_logging_to(None) as console:
        folder = simulate(service, Path(scratch)).parent
        logs = str(folder / "logs" / "watches" / "*.parquet")
        columns = {"user": "user_id", "video": "video_id", "time": "started_at"}
        config = Config.model_validate(
            {
                "output": folder / "ours",
                "watches": {"path": logs, **columns},
                "examples": {"per_user": 10},
            }
        )
        started = time.perf_counter()
        window = ours(config)
        own = time.perf_counter() - started
        records = count_records(config.output / "examples" / "Split-train")
        console.print(f"nextwatch: {own:.1f} s, {records:,} training records")

        # The peer runs on the same runner, with one thread and with ours. Its best time counts.
        cutoff, times = to_datetime(window.cutoff), []
        for name, options in [("one thread", ["--direct_num_workers=1"]), ("all cores", [])]:
            pipeline = beam.Pipeline(argv=beam_options(config) + options)
            out, started = folder / name, time.perf_counter()
            write_examples(pipeline, logs, out, cutoff, 10, config.examples.history)
            times.append(time.perf_counter() - started)
            console.print(
                f"row by row, {name}: {times[-1]:.1f} s, {count_records(out):,} training records"
            )
        console.print(f"{min(times) / own:.1f} times as fast as the better of the two")


if __name__ == "__main__":
    main()
