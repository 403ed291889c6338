"""The Publish stage: assembles a bundle, tries it, and makes it live in one step.

TFX's Pusher is not atomic, and drops nested SavedModels.
"""

import hashlib
import math
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
from tfx.types.standard_artifacts import Model, ModelBlessing, ModelEvaluation, PushedModel

from nextwatch.arrays.ids import row_hashes
from nextwatch.arrays.threads import in_threads
from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.components.annotations import (
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import (
    Counts,
    DailyTotals,
    Logs,
    NearestNeighbours,
    TimeWindow,
    open_store,
)
from nextwatch.components.trainer.layout import SAVED_MODEL_FOLDER, STATE_FOLDER
from nextwatch.errors import RefusedError
from nextwatch.features.log_store import LogStore
from nextwatch.logs.forgotten import Forgotten
from nextwatch.schemas import manifest as layout
from nextwatch.schemas.config import Config
from nextwatch.schemas.manifest import Manifest, Probe
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.settings import TABLES
from nextwatch.schemas.summary import Evaluation, TrainingSummary, Verdict, Window
from nextwatch.schemas.time import to_datetime
from nextwatch.serving.recommender import Recommender
from nextwatch.serving.removed import apply_catalogue
from nextwatch.serving.sources import source_names
from nextwatch.storage.files import (
    checksum,
    copy,
    is_file,
    sizes_in,
    to_path,
)
from nextwatch.updates.update import catch_up

_PROBE_USERS = 4
_BESIDE_THE_MODEL = (
    "output",
    "shards",
    "max_rejected",
    "gate",
    "device",
    "keep",
    "private",
    "beam",
)
"""Settings that change where a model is made, or whether, but not what it is."""

Parts = list[tuple[str, Path]]
"""Each a name in the bundle, and the file or folder to copy there."""


@component
def publish(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    candidate: InputArtifact[Model],
    index: InputArtifact[NearestNeighbours],
    evaluation: InputArtifact[ModelEvaluation],
    verdict: InputArtifact[ModelBlessing],
    pushed: OutputArtifact[PushedModel],
    settings: Parameter[str],
    as_of: Parameter[str] = "",
    ranker: InputArtifact[Model] = None,
    totals: InputArtifact[DailyTotals] = None,
    sources: InputArtifact[Counts] = None,
    blend: InputArtifact[Model] = None,
) -> None:
    decided = Verdict.read(to_path(verdict.uri))
    if decided.refusals:
        raise RefusedError("; ".join(decided.refusals))
    config = Config.model_validate_json(settings)
    store, span = open_store(config, logs, window)
    if len(Forgotten.read(Output(config.output).forgotten)) > store.summary.forgotten:
        raise RefusedError("a user was forgotten after this run had read the logs; run again")
    models = [to_path(candidate.uri)]
    parts = [
        (layout.CANDIDATE_FOLDER, to_path(candidate.uri) / SAVED_MODEL_FOLDER),
        (layout.VIDEO_VECTORS_FILE, to_path(candidate.uri) / layout.VIDEO_VECTORS_FILE),
        (layout.INDEX_FOLDER, to_path(index.uri)),
        (Evaluation.file, to_path(evaluation.uri) / Evaluation.file),
        (Profile.file, to_path(window.uri) / Profile.file),
        (f"{layout.TRAINING_FOLDER}/candidate", to_path(candidate.uri) / STATE_FOLDER),
    ]
    if sizes_in(content := to_path(candidate.uri) / layout.CONTENT_FOLDER):
        parts.append((layout.CONTENT_FOLDER, content))
    if blend:
        parts += [
            (layout.SOURCES_FOLDER, to_path(sources.uri)),
            (layout.BLEND_FOLDER, to_path(blend.uri)),
        ]
    if ranker and not decided.ranker_dropped:
        models.append(to_path(ranker.uri))
        parts += [
            (layout.RANKER_FOLDER, to_path(ranker.uri) / SAVED_MODEL_FOLDER),
            (layout.LOGS_FOLDER, to_path(totals.uri)),
            (f"{layout.TRAINING_FOLDER}/ranker", to_path(ranker.uri) / STATE_FOLDER),
        ]
    new = _header(parts, models, config, store, span)
    assemble, prepare = (
        partial(_assemble, parts, store, new),
        partial(apply_catalogue, store.catalogue),
    )
    publication = Registry(Output(config.output)).publish(
        new, assemble, prepare, dated=bool(as_of), catch_up=partial(catch_up, config)
    )
    publication.write(to_path(pushed.uri))
    pushed.set_int_custom_property("pushed", int(not publication.not_live))
    pushed.set_string_custom_property("pushed_destination", str(publication.bundle))


def _header(
    parts: Parts, models: list[Path], config: Config, store: LogStore, window: Window
) -> Manifest:
    """The same parts give the same version, so a rerun finds its bundle made."""
    beside = dict.fromkeys(_BESIDE_THE_MODEL, True) | {name: {"path"} for name in TABLES}
    fingerprint = _digest(window.digest, config.model_dump_json(exclude=beside))
    catalogue = (store.catalogue.videos, pa.table({"removed": store.catalogue.removed}))
    offered = str([row_hashes(table).sum() for table in catalogue])
    files = [[s] if is_file(s) else [s / name for name in sizes_in(s)] for _, s in parts]
    digest = _digest(fingerprint, offered, *in_threads(checksum, chain.from_iterable(files)))
    bases = {TrainingSummary.read(model).origin.base for model in models}
    return Manifest(
        version=f"{to_datetime(window.as_of):%Y%m%dT%H%M%SZ}-{digest[:10]}",
        as_of=to_datetime(window.as_of),
        made=datetime.now(UTC),
        has_ranker=layout.RANKER_FOLDER in dict(parts),
        sources=source_names(config.serving.sources),
        weighting=config.ranker.weighting,
        # So that a machine that serves needs no file system for where the bundle was made.
        config=config.model_copy(update={"output": Path()}),
        fingerprint=fingerprint,
        bases=sorted(filter(None, bases)),
        last_active=window.last_active,
        checksums={},
    )


def _digest(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def _assemble(parts: Parts, store: LogStore, header: Manifest, scratch: Path) -> Manifest:
    for name, source in parts:
        copy(source, scratch / name)
    store.export(scratch / layout.LOGS_FOLDER, earlier=header.config.serving.rewatch is not True)
    checksums = {name: checksum(scratch / name) for name in sizes_in(scratch)}
    (manifest := header.model_copy(update={"checksums": checksums})).write(scratch)
    apply_catalogue(store.catalogue, scratch, manifest)
    return Manifest.read(scratch).model_copy(update={"probes": _probe(scratch, store)})


def _probe(draft: Path, store: LogStore) -> list[Probe]:
    """Loads the bundle as serving will, and asks it for a stranger's and some users' lists."""
    recommender = Recommender.load(draft)
    shards = (store.activity(shard, "watches") for shard in range(store.summary.shards))
    users = (user for shard in shards for user in shard.users["user"][:_PROBE_USERS].to_pylist())
    probes = []
    for user in [None, *islice(users, _PROBE_USERS)]:
        rows = recommender.recommend(user)
        videos, scores = [row["video"] for row in rows], [row["score"] for row in rows]
        probes.append(Probe(user=user, videos=videos, scores=scores))
    if not probes[0].videos or not all(math.isfinite(s) for p in probes for s in p.scores):
        raise RefusedError(f"the new bundle gives no list, or scores that are not finite: {probes}")
    return probes
