"""The Split stage: decides where the data ends and where the hold-out starts."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import apache_beam as beam
import numpy as np

from nextwatch.arrays.columns import Ints, ints
from nextwatch.components.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import Logs, TimeWindow
from nextwatch.components.jobs import for_each_shard
from nextwatch.errors import InputError
from nextwatch.evaluation.data.catalogue import require_catalogue
from nextwatch.evaluation.data.contents import Contents, window_contents
from nextwatch.evaluation.data.profiling import profile_shard, whole_profile
from nextwatch.features.log_store import EVENTS_AT_ONCE, LogStore
from nextwatch.logs.activity import Activity
from nextwatch.logs.ingestion import REJECTED_FOLDER
from nextwatch.logs.tally import refuse_many_rejected
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.settings import SplitSettings
from nextwatch.schemas.summary import LogsSummary, Window
from nextwatch.schemas.time import DAY, parse_duration, to_datetime, to_moment
from nextwatch.storage.files import to_path

_WANTED = ((500, 0.25), (1_500, 0.1))
"""Users, and the share of the watches that a hold-out may take to have them. The gate needs the
first number, and the blend learns better from the second."""
_AUTO_LENGTHS = (DAY * 2.0 ** np.arange(-17, 13)).astype(np.int64)


@component(use_beam=True)
def split(
    logs: InputArtifact[Logs],
    window: OutputArtifact[TimeWindow],
    settings: Parameter[str],
    as_of: Parameter[str] = "",
    has_blend: Parameter[bool] = True,
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    config, folder = SplitSettings.model_validate_json(settings), to_path(logs.uri)
    summary = LogsSummary.read(folder)
    # Not in Ingest, because TFX deletes a failed stage's output, and the rejected rows with it.
    refuse_many_rejected(summary.tables, config, folder / REJECTED_FOLDER)
    end = to_moment(as_of) if as_of else summary.last_event + 1
    store = LogStore(folder, config, end, start=config.split.start(end))
    choose_window(beam_pipeline, store, to_path(window.uri), has_blend).write(to_path(window.uri))


def choose_window(
    pipeline: beam.Pipeline, store: LogStore, folder: Path, has_blend: bool = True
) -> Window:
    """Writes the logs' profile into `folder` on the way, since every shard is read anyway."""
    settings = store.config.require(SplitSettings).split
    holdout = settings.holdout
    lengths = _AUTO_LENGTHS if holdout in ("auto", "last-watch") else [parse_duration(holdout)]
    survey = partial(_survey, store, np.append(lengths, np.iinfo(np.int64).max))
    surveyed = for_each_shard(pipeline, store.summary.shards, survey, folder)
    counts, profiles, contents = zip(*surveyed, strict=True)
    (profile := whole_profile(store, profiles)).write(folder)
    watches, users = np.sum(counts, axis=0)
    if not watches[-1]:
        within = "" if store.start is None else f"in the {settings.window} "
        end = to_datetime(store.as_of).isoformat()
        raise InputError(f"watches: there is none {within}before {end}")
    require_catalogue(store, profile)
    found = window_contents(contents)
    window = partial(Window, as_of=store.as_of, start=store.start, users=users[-1], **found)
    if holdout == "last-watch":
        held = users[-1]
        return window(
            cutoff=None, training_watches=watches[-1], holdout_users=held, holdout_watches=held
        )

    chosen = _auto_length(watches, users, _WANTED[: 1 + has_blend]) if holdout == "auto" else 0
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


def _survey(store: LogStore, lengths: Ints, shard: int) -> tuple[Ints, Profile, Contents]:
    activity = (stored := store.stored(shard, *store.config.tables)).until(store.as_of, store.start)
    watches = Activity(activity.users, {"watches": activity.events["watches"]})
    counts = _count_latest(store, lengths, watches)
    return counts, profile_shard(store, activity), Contents.of(store, stored, activity)


def _count_latest(store: LogStore, lengths: Ints, activity: Activity) -> Ints:
    """Watches, and users with any, in each last stretch of the given lengths. [2, lengths]"""
    counts = np.zeros((2, len(lengths)), np.int64)
    for timelines in map(store.timelines, activity.parts(EVENTS_AT_ONCE)):
        shortest = np.searchsorted(lengths, store.as_of - ints(timelines.watches["time"]))
        is_users_last = np.diff(ints(timelines.watches["user"]), append=-1) != 0
        counts[0] += np.bincount(shortest, minlength=len(lengths))
        counts[1] += np.bincount(shortest[is_users_last], minlength=len(lengths))
    return counts.cumsum(axis=1)


def _auto_length(watches: Ints, users: Ints, wanted: Sequence[tuple[int, float]]) -> int:
    """A day: doubled until it has enough users, or halved if it is most of the log."""
    day = int(np.searchsorted(_AUTO_LENGTHS, DAY))
    longest = [max(0, int(np.sum(watches[:-1] <= share * watches[-1])) - 1) for _, share in wanted]
    if watches[day] > watches[-1] / 2:
        return longest[0]
    enough = np.searchsorted(users, [min(own, users[-1] / 2) for own, _ in wanted])
    return max(day, int(np.minimum(enough, longest).max()))
