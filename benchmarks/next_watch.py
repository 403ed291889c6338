"""Whether a published bundle's list holds each user's next watch, as the mean of three seeds.

python benchmarks/next_watch.py ml-latest-small FILE    its ratings.csv
python benchmarks/next_watch.py movietweetings FILE     its ratings.dat
python benchmarks/next_watch.py kuairand FOLDER         the data folder of KuaiRand-Pure
python benchmarks/next_watch.py ml-1m FILE              Parquet: user_id, movie_id, position

The later watches are cut off here, so the run never sees them.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from harness import print_means, run, scratch

from nextwatch.arrays.ids import id_hash
from nextwatch.evaluation.baselines import compared
from nextwatch.schemas.time import to_moment

COLUMNS = ["user", "video", "time"]
LAST_WATCH = {"split": {"holdout": "last-watch"}, "examples": {"example_age": False}}


class Log(NamedTuple):
    watches: pd.DataFrame
    is_later: Callable[[pd.DataFrame], pd.Series]
    settings: dict[str, Any]


def is_last(watches: pd.DataFrame) -> pd.Series:
    return ~watches.duplicated("user", keep="last")


def latest_small(file: Path) -> Log:
    return Log(pd.read_csv(file)[["userId", "movieId", "timestamp"]], is_last, LAST_WATCH)


def movietweetings(file: Path) -> Log:
    ratings = pd.read_csv(file, sep="::", header=None, dtype=str, engine="python")
    return Log(ratings[[0, 1, 3]], lambda own: own.time >= own.time.quantile(0.8), {})


def kuairand(folder: Path) -> Log:
    def file(start: str) -> str:
        return str(max(folder.resolve().glob(f"{start}*")))

    clicks = pd.read_csv(file("log_standard")).drop_duplicates().query("is_click == 1")
    clicks["time_ms"] //= 1_000
    about_users = pd.read_csv(file("user_features"), nrows=0).filter(regex="degree|onehot|range")
    tables = {
        "users": {"path": file("user_features"), "id": "user_id", "categorical": [*about_users]},
        "videos": {"path": file("video_features_basic"), "id": "video_id", "channel": "author_id"},
    }
    watches = clicks[["user_id", "video_id", "time_ms"]]
    return Log(watches, lambda own: own.time >= own.time.max() - 86_400, tables)


def million(file: Path) -> Log:
    every_watch = {"examples": {"per_user": "all", "example_age": False}}
    return Log(pd.read_parquet(file), is_last, LAST_WATCH | every_watch)


LOGS = {
    "ml-latest-small": latest_small,
    "movietweetings": movietweetings,
    "kuairand": kuairand,
    "ml-1m": million,
}


def main(name: str = "", path: str = "") -> None:
    if name not in LOGS or not path:
        sys.exit(__doc__)
    log = LOGS[name](Path(path))
    watches = log.watches.set_axis(COLUMNS, axis=1).astype({"user": str, "video": str, "time": int})
    # A file's order would otherwise decide between watches of the same second.
    watches = watches.sample(frac=1, random_state=0).sort_values("time", kind="stable")
    earlier, later = watches[~log.is_later(watches)], watches[log.is_later(watches)]
    following = later[later.user.isin(earlier.user)].drop_duplicates("user")
    columns = {"path": "watches.parquet", "time_unit": "s"} | {own: own for own in COLUMNS}
    figures = []
    for seed in range(3):
        with scratch() as folder:
            earlier.to_parquet(folder / "watches.parquet", index=False)
            summary = run(folder, {"watches": columns, "seed": seed} | log.settings).summary
            figures.append(hit_rates(summary.bundle, following))
    print_means(f"{name}: {len(earlier):,} watches, {len(following):,} users", figures)


def hit_rates(bundle: Path, following: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Of what is served and of each source alone, which gets the best of its rankings."""
    import pyarrow as pa

    from nextwatch.serving import Recommender
    from nextwatch.serving.request import Request

    recommender, hits = Recommender.load(bundle), {}
    funnel, now = recommender.funnel, to_moment(recommender.manifest.as_of)
    alone = [own for own in funnel.sources if own.is_on]
    for user, video in zip(following.user, id_hash(pa.array(following.video)), strict=True):
        lists = compared(funnel, alone, recommender.moment(Request(now, user)))
        for name, rankings in lists.items():
            found = [[video in own[0, :10], video in own[0, :50]] for own in rankings]
            hits[name] = hits.get(name, 0) + np.array(found) / len(following)
    return {
        name: dict(zip(["HR@10", "HR@50"], own.max(axis=0), strict=True))
        for name, own in hits.items()
    }


if __name__ == "__main__":
    main(*sys.argv[1:])
