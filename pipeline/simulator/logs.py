"""The tables as the service would export them, and the config that describes their columns."""

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from nextwatch.pipeline.simulator import words
from nextwatch.pipeline.simulator.arrays import NONE, Floats
from nextwatch.pipeline.simulator.audience import DEVICES, REGIONS, Audience
from nextwatch.pipeline.simulator.catalogue import Catalogue
from nextwatch.pipeline.simulator.discovery import SLOTS
from nextwatch.pipeline.simulator.service import FIRST_DAY, Service
from nextwatch.pipeline.simulator.traffic import Columns

_CONFIG = """\
# The logs of a simulated video service. Paths start at this file.
output: out

watches:  # The only required table. Each value but the path names a column.
  path: logs/watches/*.parquet
  user: user_id
  video: video_id
  time: started_at
  watch_time: seconds_watched
  context: [device]

users:
  path: logs/users.parquet
  id: user_id
  categorical: [region, language]
  numeric: [age]

videos:
  path: logs/videos.parquet
  id: video_id
  title: title
  channel: channel
  topics: topics
  uploaded: uploaded_at
  duration: duration_seconds
  categorical: [language]
"""
_SEARCHES_CONFIG = """
searches:
  path: logs/searches/*.parquet
  user: user_id
  time: searched_at
  query: query
"""
_IMPRESSIONS_CONFIG = """
impressions:  # What was shown, clicked or not. The ranker learns from these.
  path: logs/impressions/*.parquet
  user: user_id
  video: video_id
  time: shown_at
  clicked: clicked
  watch_time: seconds_watched
  page: page_id
  source: source
  score: source_score
  seed_video: seed_video_id
  context: [device]

ranker:
  matches: {language: language}  # Whether the user's language is the video's.
"""


def config(service: Service) -> str:
    return _CONFIG + _SEARCHES_CONFIG * service.searches + _IMPRESSIONS_CONFIG * service.impressions


def watches(events: Columns) -> pa.Table:
    return pa.table(
        {
            "user_id": words.numbered("u", events["user"]),
            "video_id": words.numbered("v", events["video"]),
            "started_at": _timestamps(events["time"]),
            "seconds_watched": events["seconds"].astype(np.int32),
            "device": words.spell(DEVICES, events["device"]),
        }
    )


def impressions(events: Columns) -> pa.Table:
    return pa.table(
        {
            "page_id": words.numbered("p", events["page"]),
            "user_id": words.numbered("u", events["user"]),
            "video_id": words.numbered("v", events["video"]),
            "shown_at": _timestamps(events["time"]),
            "clicked": events["clicked"],
            "seconds_watched": events["seconds"].astype(np.int32),
            "source": words.spell(SLOTS, events["slot"]),
            "source_score": events["score"].round(4),
            "seed_video_id": words.numbered("v", events["seed"], events["seed"] != NONE),
            "device": words.spell(DEVICES, events["device"]),
        }
    )


def searches(events: Columns, videos: Catalogue, rng: Generator) -> pa.Table:
    return pa.table(
        {
            "user_id": words.numbered("u", events["user"]),
            "searched_at": _timestamps(events["time"]),
            "query": words.queries(rng, videos.subject[events["video"]]),
        }
    )


def users(audience: Audience) -> pa.Table:
    return pa.table(
        {
            "user_id": words.numbered("u", np.arange(len(audience))),
            "region": words.spell(REGIONS, audience.region),
            "language": words.spell(words.LANGUAGES, audience.language),
            "age": audience.age,
        }
    )


def videos(catalogue: Catalogue) -> pa.Table:
    topics = pa.array(
        [topic, subject] for topic in words.TOPICS for subject in words.SUBJECTS_BY_TOPIC[topic]
    )
    return pa.table(
        {
            "video_id": words.numbered("v", np.arange(len(catalogue))),
            "title": catalogue.title,
            "channel": catalogue.channel_name,
            "topics": topics.take(catalogue.subject),
            "language": words.spell(words.LANGUAGES, catalogue.language),
            "uploaded_at": _timestamps(catalogue.uploaded),
            "duration_seconds": catalogue.duration.astype(np.int32),
        }
    )


def _timestamps(seconds: Floats) -> pa.Array:
    since_start = np.floor(seconds * 1_000).astype("timedelta64[ms]")
    return pa.array(FIRST_DAY + since_start, pa.timestamp("ms", "UTC"))
