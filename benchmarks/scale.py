"""Takes large simulated logs to a bundle, and prints each stage's time and peak memory.

python benchmarks/scale.py watches        50 million, of 2 million users and 300,000 videos
python benchmarks/scale.py impressions    50 million, with 25 million watches

Any further arguments, such as `--set ranker.epochs=1`, go to `nextwatch run`.
"""

import sys

from harness import run, scratch, simulated

from nextwatch.pipeline.simulator import Service

SERVICES = {
    "watches": Service(2_000_000, 300_000, 14, 25, impressions=False, searches=False),
    "impressions": Service(1_000_000, 300_000, 14, 25, searches=False),
}


def main(name: str = "", *options: str) -> None:
    if name not in SERVICES:
        sys.exit(__doc__)
    with scratch() as folder:
        timed = run(folder, simulated(SERVICES[name]), *options)
        disk = sum(file.lstat().st_size for file in folder.rglob("*")) / 1e9
    summary = timed.summary
    print(", ".join(f"{table.rows:,} {name}" for name, table in summary.logs.tables.items()))
    for stage in summary.stages:
        print(f"{stage.name:<20} {stage.seconds:7.1f} s {stage.peak_bytes / 1e9:5.1f} GB")
    print(f"{'In all':<20} {timed.seconds:7.1f} s {timed.peak_gb:5.1f} GB, and {disk:.1f} on disk")
    for name, quality in summary.evaluation.retrieval.recommenders.items():
        print(f"{name:<20} HR@50 {quality.metrics['HR@50'].value:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
