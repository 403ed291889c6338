"""Candidate examples as a Beam job is usually written: one Python call for each event.

Arguments: the Parquet logs, a folder for the records, the cutoff, and the examples per user.
"""

import random
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

import apache_beam as beam
from tensorflow.core.example.example_pb2 import Example

HISTORY = 50
DAY = timedelta(days=1)


def write_examples(logs: str, out: str, cutoff: datetime, per_user: int) -> None:
    def examples(user: str, events: Iterable[tuple[datetime, str]]) -> Iterator[bytes]:
        watches = sorted(event for event in events if event[0] < cutoff)
        videos = [video.encode() for _, video in watches]
        for label in random.Random(user).sample(range(len(watches)), min(per_user, len(watches))):
            example = Example()
            feature = example.features.feature
            feature["user"].bytes_list.value.append(user.encode())
            feature["label"].bytes_list.value.append(videos[label])
            feature["history"].bytes_list.value.extend(videos[max(0, label - HISTORY) : label])
            feature["example_age"].float_list.value.append((cutoff - watches[label][0]) / DAY)
            feature["weight"].float_list.value.append(max(1, per_user / len(watches)))
            yield example.SerializeToString()

    # On one thread, since a second only makes it slower.
    with beam.Pipeline(argv=["--runner=FnApiRunner"]) as pipeline:
        _ = (
            pipeline
            | beam.io.ReadFromParquet(logs, columns=["user_id", "video_id", "started_at"])
            | beam.Map(lambda row: (row["user_id"], (row["started_at"], row["video_id"])))
            | beam.GroupByKey()
            | beam.FlatMapTuple(examples)
            | beam.io.WriteToTFRecord(f"{out}/part", file_name_suffix=".gz")
        )


if __name__ == "__main__":
    logs, out, cutoff, per_user = sys.argv[1:]
    write_examples(logs, out, datetime.fromisoformat(cutoff), int(per_user))
