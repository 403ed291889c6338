"""A simulated catalogue that turns over in hours: one run, and then a day and a half of updates.

python benchmarks/news.py [SEED]

Each hour's list is judged by the next click of the users who are known by then. Only the hours from
when the bundle is a day old count. Popularity has the same clicks, and its best half-life.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import run, scratch

from nextwatch.schemas.config_file import load_config
from nextwatch.serving import Recommender
from nextwatch.updates.update import update

START, HOUR = pd.Timestamp("2026-03-01"), pd.Timedelta(hours=1)
TRAINED, DAY_OLD, END = 96, 120, 132
"""Hours since the start."""
USERS, TOPICS, UPLOADS_AN_HOUR, VISITS_AN_HOUR, HALF_LIFE_HOURS = 12_000, 12, 8, 500, 3
HALF_LIVES = (0.1, 0.25, 0.5, 1, 2, 6)
VARIANTS = {
    "clicks alone": (False, "never"),
    "clicks alone, update_every: 1h": (False, "1h"),
    "with a catalogue": (True, "never"),
    "with a catalogue, update_every: 1h": (True, "1h"),
}


def simulate(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A visit clicks a few videos, by their appeal, their age and the user's taste for topics."""
    random = np.random.default_rng(seed)
    uploads = np.sort(random.uniform(-12, END, UPLOADS_AN_HOUR * (END + 12)))
    topics, appeal = (
        random.integers(TOPICS, size=len(uploads)),
        random.lognormal(0, 1, len(uploads)),
    )
    tastes = random.dirichlet([0.5] * TOPICS, USERS) + 0.02
    habits = random.lognormal(0, 1, USERS)
    clicks, seen = [], np.zeros((USERS, len(uploads)), np.bool_)
    times = np.sort(random.uniform(0, END, VISITS_AN_HOUR * END))
    for now, user in zip(
        times, random.choice(USERS, len(times), p=habits / habits.sum()), strict=True
    ):
        out = uploads.searchsorted(now)
        pull = appeal[:out] * tastes[user, topics[:out]] * ~seen[user, :out]
        pull *= np.exp2((uploads[:out] - now) / HALF_LIFE_HOURS)
        chosen = random.choice(out, random.geometric(0.4), replace=False, p=pull / pull.sum())
        seen[user, chosen] = True
        clicks += [(f"u{user}", f"v{own}", now + n / 60) for n, own in enumerate(chosen)]
    clicks = pd.DataFrame(clicks, columns=["user", "video", "time"]).sort_values("time")
    videos = {"id": [f"v{n}" for n in range(len(uploads))], "topic": topics, "uploaded": uploads}
    return clicks.assign(time=START + clicks.time * HOUR), pd.DataFrame(videos).assign(
        uploaded=START + uploads * HOUR
    )


def following(clicks: pd.DataFrame, now: pd.Timestamp) -> pd.DataFrame:
    later = clicks[clicks.time.between(now, now + HOUR, inclusive="left")]
    return later[later.user.isin(clicks.user[clicks.time < now])].drop_duplicates("user")


def served_hits(bundle: Path, wanted: pd.DataFrame) -> list[bool]:
    recommender = Recommender.load(bundle)
    lists = (recommender.recommend(user) for user in wanted.user)
    return [
        video in [row["video"] for row in rows]
        for rows, video in zip(lists, wanted.video, strict=True)
    ]


def popular_hits(clicks: pd.DataFrame, now: pd.Timestamp, half_life: float) -> list[bool]:
    known, wanted = clicks[clicks.time < now], following(clicks, now)
    faded = np.exp2((known.time - now) / HOUR / half_life)
    best = faded.groupby(known.video).sum().nlargest(200).index
    seen = known[known.user.isin(wanted.user)].groupby("user").video.agg(set)
    return [
        video in [own for own in best if own not in seen[user]][:10]
        for user, video in zip(wanted.user, wanted.video, strict=True)
    ]


def replay(clicks: pd.DataFrame, videos: pd.DataFrame | None, every: str) -> dict[str, list[bool]]:
    settings = {
        "watches": {"path": "clicks", "user": "user", "video": "video", "time": "time"},
        "serving": {"update_every": every},
    }
    if videos is not None:
        settings["videos"] = {
            "path": "videos.parquet",
            "id": "id",
            "topics": "topic",
            "uploaded": "uploaded",
        }
    hits = {"hourly updates": [], "no updates": []}
    with scratch() as folder:
        (folder / "clicks").mkdir()
        for hour in range(TRAINED, END):
            now = START + hour * HOUR
            new = (clicks.time < now) & ((clicks.time >= now - HOUR) | (hour == TRAINED))
            clicks[new].to_parquet(folder / "clicks" / f"{hour}.parquet", index=False)
            if videos is not None:
                videos[videos.uploaded < now].to_parquet(folder / "videos.parquet", index=False)
            if hour == TRAINED:
                trained = run(folder, settings).summary.bundle
            else:
                assert not update(load_config(folder / "nextwatch.yaml")).problems
            if hour >= DAY_OLD:
                hits["hourly updates"] += served_hits(
                    folder / "out/current", following(clicks, now)
                )
            if hour == DAY_OLD:
                hits["no updates"] += served_hits(trained, following(clicks, now))
    return hits


def main(seed: str = "0") -> None:
    clicks, videos = simulate(int(seed))
    hours = [START + hour * HOUR for hour in range(DAY_OLD, END)]
    popular = max(
        (np.concatenate([popular_hits(clicks, now, own) for now in hours]) for own in HALF_LIVES),
        key=np.mean,
    )
    print(f"{len(clicks):,} clicks; {len(popular):,} lists; popularity HR@10 {popular.mean():.3f}")
    for name, (has_catalogue, every) in VARIANTS.items():
        hits = replay(clicks, videos if has_catalogue else None, every)
        lead = np.array(hits["hourly updates"], float) - popular
        figures = "; ".join(f"{how} {np.mean(own):.3f}" for how, own in hits.items())
        margin = 1.96 * lead.std() / len(lead) ** 0.5
        print(f"  {name}: {figures}; lead {lead.mean():+.3f} ± {margin:.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
