"""Times an hour's update beside a full run, and on a window ten times as long. Simulated logs.

python benchmarks/update_time.py [small] [large]
"""

import sys
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import NEXTWATCH, ROUNDS, run, scratch, simulated, timed

from nextwatch.pipeline.simulator import Service

SERVICES = {
    "small": Service(100_000, 20_000, 7, 30, impressions=False, searches=False),
    "large": Service(100_000, 20_000, 70, 300, impressions=False, searches=False),
}
BARELY_TRAINED = {"candidate": {"epochs": 0.05}, "gate": {"enabled": False}}
"""For the large window. An update never reads the weights."""
FIRST_HOUR = 19


def main(*names: str) -> None:
    for name in names or SERVICES:
        settings = simulated(SERVICES[name]) | (BARELY_TRAINED if name == "large" else {})
        *days, last = sorted(Path(settings["watches"]["path"]).parent.glob("*.parquet"))
        with scratch() as folder:
            (logs := folder / "watches").mkdir()
            for day in days:
                (logs / day.name).symlink_to(day)
            watches = pq.read_table(last)
            hours = pc.hour(watches[settings["watches"]["time"]])
            pq.write_table(watches.filter(pc.less(hours, FIRST_HOUR)), logs / last.name)
            settings["watches"]["path"] = str(logs)
            whole = run(folder, settings)
            rows = whole.summary.logs.tables["watches"].rows
            print(f"{rows:,} watches: a run {whole.seconds:.0f} s", flush=True)
            seconds = [
                _update(folder, watches.filter(pc.equal(hours, hour)), hour)
                for hour in range(FIRST_HOUR, FIRST_HOUR + ROUNDS)
            ]
            print(f"  the median {median(seconds):.1f} s", flush=True)


def _update(folder: Path, watches: pa.Table, hour: int) -> float:
    pq.write_table(watches, folder / "watches" / f"hour-{hour}.parquet")
    done = timed(NEXTWATCH, "update", folder / "nextwatch.yaml", "--json")
    assert done.figures["tables"]["watches"]["rows"] == len(watches), done.printed
    print(f"  an update of {len(watches):,}: {done.seconds:.1f} s, {done.peak_gb:.1f} GB")
    return done.seconds


if __name__ == "__main__":
    main(*sys.argv[1:])
