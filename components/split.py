"""The Split stage: decides where the data ends and where the hold-out starts."""

from functools import partial
from pathlib import Path

import apache_beam as beam
import numpy as np

from nextwatch.components.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import Logs, TimeWindow
from nextwatch.components.ingest.tally import refuse_many_rejected
from nextwatch.components.ingest.tasks import REJECTED_FOLDER
from nextwatch.components.jobs import for_each_shard
from nextwatch.features.arrays import Ints, ints
from nextwatch.features.store import Store
from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.summary import LogsSummary, Window
from nextwatch.schemas.time import DAY, parse_duration, to_datetime, to_moment

ENOUGH_USERS = 500
LARGEST_SHARE = 0.25
"""Of the watches, for a hold-out that is longer or shorter than a day by our choice."""
_AUTO_LENGTHS = (DAY * 2.0 ** np.arange(-17, 13)).astype(np.int64)


@component(use_beam=True)
def split(
    logs: InputArtifact[Logs],
    window: OutputArtifact[TimeWindow],
    settings: Parameter[str],
    as_of: Parameter[str] = "",
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    config, folder = Config.model_validate_json(settings), Path(logs.uri)
    summary = LogsSummary.read(folder)
    # Not in Ingest, because TFX deletes a failed stage's output, and the rejected rows with it.
    refuse_many_rejected(summary.tables, config.max_rejected, folder / REJECTED_FOLDER)
    store = Store(folder, config, to_moment(as_of) if as_of else summary.last_event + 1)
    choose_window(beam_pipeline, store, Path(window.uri)).write(Path(window.uri))


def choose_window(pipeline: beam.Pipeline, store: Store, scratch: Path) -> Window:
    holdout = store.config.split.holdout
    lengths = _AUTO_LENGTHS if holdout in ("auto", "last-watch") else [parse_duration(holdout)]
    count = partial(_count_latest, store, np.append(lengths, np.iinfo(np.int64).max))
    watches, users = np.sum(for_each_shard(pipeline, store.summary.shards, count, scratch), axis=0)
    if not watches[-1]:
        raise InputError(f"watches: there is none before {to_datetime(store.as_of).isoformat()}")
    window = partial(Window, as_of=store.as_of, users=users[-1])
    if holdout == "last-watch":
        held = users[-1]
        return window(
            cutoff=None, training_watches=watches[-1], holdout_users=held, holdout_watches=held
        )

    chosen = _auto_length(watches, users) if holdout == "auto" else 0
    cutoff, training = store.as_of - int(lengths[chosen]), watches[-1] - watches[chosen]
    if not training:
        raise InputError(
            f"watches: there is none to train on before the hold-out, which starts at "
            f"{to_datetime(cutoff).isoformat()}; check watches.time_unit, or set split.holdout"
        )
    return window(
        cutoff=cutoff,
        training_watches=training,
        holdout_users=users[chosen],
        holdout_watches=watches[chosen],
    )


def _count_latest(store: Store, lengths: Ints, shard: int) -> Ints:
    """Watches, and users with any, in each last stretch of the given lengths. [2, lengths]"""
    counts = np.zeros((2, len(lengths)), np.int64)
    for past in store.pasts(shard, "watches"):
        shortest = np.searchsorted(lengths, store.as_of - ints(past.watches["time"]))
        is_users_last = np.diff(ints(past.watches["user"]), append=-1) != 0
        counts[0] += np.bincount(shortest, minlength=len(lengths))
        counts[1] += np.bincount(shortest[is_users_last], minlength=len(lengths))
    return counts.cumsum(axis=1)


def _auto_length(watches: Ints, users: Ints) -> int:
    """A day: doubled until it has enough users, or halved if it is most of the log."""
    day = int(np.searchsorted(_AUTO_LENGTHS, DAY))
    longest = max(0, int(np.sum(watches[:-1] <= LARGEST_SHARE * watches[-1])) - 1)
    if watches[day] > watches[-1] / 2:
        return longest
    enough = int(np.searchsorted(users, min(ENOUGH_USERS, users[-1] / 2)))
    return max(day, min(enough, longest))
