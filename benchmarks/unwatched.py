"""How well a bundle finds videos that nobody has watched, with and without their descriptions.

python benchmarks/unwatched.py ml-latest-small FOLDER    with ratings.csv and movies.csv
python benchmarks/unwatched.py movietweetings FOLDER     with ratings.dat and movies.dat

A seventh of the films lose all their watches. Each user is asked for a list of those films alone,
and a hit is one of them that was among the user's last 20 watches.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import run, scratch
from next_watch import COLUMNS, LOGS

from nextwatch.arrays.ids import id_lots
from nextwatch.serving import Recommender

DESCRIPTIONS = {
    "nothing": {},
    "genres": {"topics": "genres"},
    "titles": {"title": "title"},
    "genres and titles": {"topics": "genres", "title": "title"},
}
MOST_USERS = 1_500


def main(name: str = "", path: str = "") -> None:
    if name not in ("ml-latest-small", "movietweetings") or not path:
        sys.exit(__doc__)
    log, file = LOGS[name](max(Path(path).glob("ratings*"))), max(Path(path).glob("movies*"))
    spelling = {"header": 0} if name == "ml-latest-small" else {"sep": "::", "engine": "python"}
    films = pd.read_csv(file, names=["id", "title", "genres"], dtype=str, **spelling)
    unwatched = films.id[id_lots(pa.array(films.id, pa.string())) < 1 / 7].tolist()
    watches = log.watches.set_axis(COLUMNS, axis=1).astype({"user": str, "video": str, "time": int})
    watches = watches.sample(frac=1, random_state=0).sort_values("time", kind="stable")
    is_lost, back = watches.video.isin(unwatched), watches.groupby("user").cumcount(ascending=False)
    wanted = watches[is_lost & (back < 20) & watches.user.isin(watches.user[~is_lost])]
    wanted = wanted.groupby("user").video.agg(list)[:MOST_USERS]
    print(f"{name}: {len(unwatched):,} films without a watch, {len(wanted):,} users")

    for described, columns in DESCRIPTIONS.items():
        settings = {
            "watches": {"path": "watches.parquet", "time_unit": "s"}
            | {own: own for own in COLUMNS},
            "videos": {"path": "films.parquet", "id": "id"} | columns,
        }
        with scratch() as folder:
            watches[~is_lost].to_parquet(folder / "watches.parquet", index=False)
            films.to_parquet(folder / "films.parquet", index=False)
            recommender = Recommender.load(run(folder, settings | log.settings).summary.bundle)
        ranks = []
        for user, videos in wanted.items():
            rows = recommender.recommend(user, k=50, allow=unwatched)
            ranks += [
                next((r["rank"] for r in rows if r["video"] == own), np.inf) for own in videos
            ]
        figures = (f"top {k} {np.mean(np.array(ranks) <= k):.3f}" for k in (10, 50))
        print(f"  {described:<20}", "   ".join(figures), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
