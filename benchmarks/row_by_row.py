"""Candidate examples as a Beam job is usually written: one Python call for each event."""

import random
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import apache_beam as beam
import tensorflow as tf


def write_examples(
    pipeline: beam.Pipeline, logs: str, out: Path, cutoff: datetime, per_user: int, history: int
) -> None:
    def examples(user: str, events: Iterable[tuple[datetime, str]]) -> Iterator[bytes]:
        watches = sorted(event for event in events if event[0] < cutoff)
        for label in random.Random(user).sample(range(len(watches)), min(per_user, len(watches))):
            time, video = watches[label]
            features = {
                "user": _texts([user]),
                "label": _texts([video]),
                "history": _texts([earlier for _, earlier in watches[:label][-history:]]),
                "example_age": _number((cutoff - time) / timedelta(days=1)),
                "weight": _number(max(1, per_user / len(watches))),
            }
            yield tf.train.Example(features={"feature": features}).SerializeToString()

    with pipeline:
        _ = (
            pipeline
            | beam.io.ReadFromParquet(logs, columns=["user_id", "video_id", "started_at"])
            | beam.Map(lambda row: (row["user_id"], (row["started_at"], row["video_id"])))
            | beam.GroupByKey()
            | beam.FlatMapTuple(examples)
            | beam.io.WriteToTFRecord(str(out / "part"), file_name_suffix=".gz")
        )


def _texts(values: list[str]) -> tf.train.Feature:
    return tf.train.Feature(bytes_list={"value": [value.encode() for value in values]})


def _number(value: float) -> tf.train.Feature:
    return tf.train.Feature(float_list={"value": [value]})
