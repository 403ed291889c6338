"""Tiny logs, written as rows. Their config follows from the names of their columns."""

import random
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from nextwatch.features.moments import Moments
from nextwatch.features.signals import compute
from nextwatch.features.timelines import Timelines
from nextwatch.features.video_stats import VideoStats, daily_totals
from nextwatch.logs.activity import Activity, with_users
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.networks import NETWORKS
from nextwatch.schemas.columns import ColumnType
from nextwatch.schemas.config import Config
from nextwatch.schemas.settings import TABLES
from nextwatch.schemas.time import DAY, SECOND, to_moment

ODD_IDS = [
    *("007", "7", "1e3", "NA", "null", "9007199254740993", "18446744073709551615"),
    *("a b", "a\nb", "日本語"),
]
CYCLE = ["a", "b", "c", *ODD_IDS, "%0A", "x,y", "=1+1"]
"""Videos that the users of the `cycle_run` watch in this order, round and round."""

_NAMED_AFTER_THEIR_KEY = {
    *("id", "user", "video", "time", "query", "watch_time"),
    *("clicked", "page", "source", "score", "seed_video"),
    *("title", "channel", "topics", "uploaded", "duration"),
}
_UNITS = {
    "time": {"time_unit": "us"},
    "uploaded": {"time_unit": "us"},
    "watch_time": {"watch_time_unit": "s"},
    "duration": {"duration_unit": "s"},
}


def day(number):
    """The moment that many days into the logs."""
    return to_moment("2026-03-01") + round(number * DAY)


def event(user, video, on_day, **columns):
    """A watch or an impression. `watch_time` is in seconds."""
    return {"user": user, "video": video, "time": day(on_day), **columns}


def search(user, query, on_day):
    return {"user": user, "query": query, "time": day(on_day)}


def in_turn(user, videos, start=0, step=0.01):
    """A user's watches of `videos`, one after the other."""
    return [event(user, video, start + step * n) for n, video in enumerate(videos)]


@dataclass(frozen=True)
class Logs:
    watches: list
    impressions: list | None = None
    searches: list | None = None
    users: list | None = None
    videos: list | None = None
    settings: dict = field(default_factory=dict)
    """By the keys that `--set` takes."""

    def with_settings(self, settings):
        return replace(self, settings=self.settings | settings)

    def with_events(self, change):
        """With `change` applied to the rows of each table of events."""
        names = [name for name in ("watches", "impressions", "searches") if name in self._tables]
        return replace(self, **{name: change(self._tables[name]) for name in names})

    def shuffled(self, seed):
        shuffle = random.Random(seed).sample
        return replace(self, **{n: shuffle(rows, len(rows)) for n, rows in self._tables.items()})

    @property
    def config(self):
        return Config.model_validate(self._sections())

    def write(self, folder, files=1):
        """Writes each table as that many Parquet files, and returns the path of their config."""
        for name, rows in self._tables.items():
            table = pa.table({key: [row.get(key) for row in rows] for key in _columns(rows)})
            (folder / name).mkdir(parents=True, exist_ok=True)
            for part in range(min(files, len(rows))):
                own = table.take(list(range(part, len(rows), files)))
                pq.write_table(own, folder / name / f"{part}.parquet")
        config_file = Path(folder, "nextwatch.yaml")
        config_file.write_text(yaml.safe_dump(self._sections()))
        return config_file

    def timelines(self, as_of=None):
        """As the jobs would see the logs, without any file."""
        config, as_of = self.config, as_of or day(100)
        tables = {name: _parsed(self._tables[name], own) for name, own in config.tables.items()}
        videos = tables.pop("videos", pa.table({"video": pa.array([], pa.string())}))
        catalogue = Catalogue(videos)
        timelines = Timelines(Activity.from_logs(tables).until(as_of), catalogue, config)
        if not config.has_ranker:
            return timelines
        return replace(
            timelines, stats=VideoStats(daily_totals(timelines.impressions, as_of), as_of)
        )

    @property
    def _tables(self):
        return {name: rows for name in TABLES if (rows := getattr(self, name))}

    def _sections(self):
        sections = {name: _section(name, rows) for name, rows in self._tables.items()}
        partial = {"videos.partial": True} if self.videos else {}
        for path, value in ({"gate.enabled": False} | partial | self.settings).items():
            section, _, key = path.rpartition(".")
            (sections.setdefault(section, {}) if section else sections)[key] = value
        return sections


def moments(timelines, rows):
    """The moments of `rows`, which name their users by id."""
    users = timelines.activity.users["user"].to_pylist()
    numbered = [row | {"user": users.index(row["user"])} for row in rows]
    return Moments(timelines, pa.Table.from_pylist(numbered))


def examples(stage, at):
    """What one network's examples would hold at each moment, as rows."""
    spec = NETWORKS[stage].spec(at.timelines.config)
    given = [own for own in spec.targets if own.name in (*at.rows.column_names, "example_age")]
    return as_rows(compute([*given, *spec.features], at))


def as_rows(columns):
    """NaN becomes None, so that rows can be compared."""
    return [
        {name: value if value == value else None for name, value in row.items()}
        for row in pa.table(columns).to_pylist()
    ]


def column(rows, name):
    return [row[name] for row in rows]


def random_logs(seed, users=6, videos=8, events=120, days=20):
    """Every table and signal. Times are on a coarse grid, so that many of them tie."""
    draw = random.Random(seed)
    user_ids, video_ids = [f"u{n}" for n in range(users)], [f"v{n}" for n in range(videos)]

    def some_event(**columns):
        on_day = draw.randrange(4 * days) / 4
        device = draw.choice(["tv", "phone", None])
        return event(
            draw.choice(user_ids), draw.choice(video_ids), on_day, device=device, **columns
        )

    def some_impression():
        clicked = draw.random() < 0.4
        return some_event(
            clicked=clicked,
            watch_time=draw.randint(1, 600) * clicked,
            source=draw.choice(["home", "related"]),
            score=draw.randrange(1000) / 8,
            seed_video=draw.choice([None, *video_ids]),
        )

    def some_search():
        words = draw.choices(["red", "fox", "blue", "whale"], k=draw.randint(1, 3))
        return search(draw.choice(user_ids), " ".join(words), draw.randrange(4 * days) / 4)

    def some_video(video):
        return {
            "id": video,
            "channel": draw.choice(["c1", "c2", "c3", None]),
            "topics": draw.sample(["cats", "cars", "chess", "cooking"], draw.randint(0, 2)),
            "uploaded": day(-draw.randrange(30)),
            "duration": draw.randint(10, 900),
            "languages": draw.sample(["en", "ko", "de"], draw.randint(0, 2)),
        }

    def some_user(user):
        return {"id": user, "language": draw.choice(["en", "ko", None]), "age": draw.randint(9, 90)}

    return Logs(
        watches=[some_event(watch_time=draw.randint(1, 600)) for _ in range(events)],
        impressions=[some_impression() for _ in range(events)],
        searches=[some_search() for _ in range(events // 3)],
        # The first user and the first video are in no table but the events.
        users=[{"id": "idle", "language": "de", "age": 40}, *map(some_user, user_ids[1:])],
        videos=list(map(some_video, video_ids[1:])),
        settings={"ranker.matches": {"language": "languages"}},
    )


def _columns(rows):
    return list(dict.fromkeys(name for row in rows for name in row))


def _section(table, rows):
    section = {"path": table}
    for name in _columns(rows):
        if name in _NAMED_AFTER_THEIR_KEY:
            section |= {name: name} | _UNITS.get(name, {})
        else:
            value = next((row[name] for row in rows if row.get(name) is not None), 0)
            kind = {str: "categorical", list: "multi_valued"}.get(type(value), "numeric")
            section.setdefault(kind, []).append(name)
    return section


def _parsed(rows, table):
    def value(row, wanted):
        given = row.get(wanted.source)
        is_duration = wanted.type is ColumnType.DURATION and given is not None
        return round(given * SECOND) if is_duration else given

    columns = {wanted.name: [value(row, wanted) for row in rows] for wanted in table.wanted}
    return pa.table(columns, schema=table.arrow_schema)


def to_logs(activity):
    """The reverse of `Activity.from_logs`."""
    ids = activity.users["user"]
    events = {name: with_users(t, ids.take(t["user"])) for name, t in activity.events.items()}
    return {"users": activity.users, **events}
