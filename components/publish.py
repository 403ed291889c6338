"""The Publish stage: assembles a bundle, tries it, and makes it live in one step.

TFX's Pusher is not atomic, and drops nested SavedModels.
"""

import hashlib
import math
import os
import shutil
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tfx.types.standard_artifacts import Model, ModelBlessing, ModelEvaluation, PushedModel

from nextwatch.components.annotations import (
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import (
    DailyTotals,
    Logs,
    NearestNeighbours,
    TimeWindow,
    open_store,
)
from nextwatch.components.trainer.run import SAVED_MODEL_FOLDER
from nextwatch.features.store import Store
from nextwatch.schemas import manifest as layout
from nextwatch.schemas.errors import InputError, RefusedError
from nextwatch.schemas.manifest import Manifest, Probe
from nextwatch.schemas.output import Output
from nextwatch.schemas.summary import Evaluation, Publication, Verdict
from nextwatch.schemas.time import to_datetime
from nextwatch.serving.bundle import Bundle, checksum
from nextwatch.serving.recommender import Recommender

_PROBE_USERS = 4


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
    ranker: InputArtifact[Model] = None,
    totals: InputArtifact[DailyTotals] = None,
) -> None:
    decided = Verdict.read(Path(verdict.uri))
    if decided.refusals:
        raise RefusedError("; ".join(decided.refusals))
    store, _ = open_store(settings, logs, window)
    parts = [
        (layout.CANDIDATE_FOLDER, Path(candidate.uri, SAVED_MODEL_FOLDER)),
        (layout.VIDEO_VECTORS_FILE, Path(candidate.uri, layout.VIDEO_VECTORS_FILE)),
        (layout.INDEX_FOLDER, Path(index.uri)),
        (Evaluation.file, Path(evaluation.uri, Evaluation.file)),
    ]
    if ranker and not decided.ranker_dropped:
        parts.append((layout.RANKER_FOLDER, Path(ranker.uri, SAVED_MODEL_FOLDER)))
        parts.append((layout.LOGS_FOLDER, Path(totals.uri)))
    publication = push(parts, store)
    publication.write(Path(pushed.uri))
    pushed.set_int_custom_property("pushed", int(publication.live))
    pushed.set_string_custom_property("pushed_destination", str(publication.bundle))


def push(parts: list[tuple[str, Path]], store: Store) -> Publication:
    """Whatever fails or is killed on the way, the live bundle stays whole.

    `parts` are each a name in the bundle, and the file or folder to copy there.
    """
    output, as_of = Output(store.config.output), to_datetime(store.as_of)
    # The same parts give the same version, so a rerun finds its bundle made.
    origin = [(name, str(source), source.stat().st_mtime_ns) for name, source in parts]
    digest = hashlib.sha256(
        f"{origin} {store.folder} {store.config.model_dump_json()}".encode()
    ).hexdigest()
    bundle = output.bundles / f"{as_of:%Y%m%dT%H%M%SZ}-{digest[:10]}"
    if not _manifest_if_whole(bundle):
        _write(parts, store, bundle)
    live = _manifest_if_whole(output.current)
    if live and live.as_of > as_of:
        return Publication(bundle=bundle, live=False)
    output.point(output.current, bundle)
    _flush(output.folder)
    return Publication(bundle=bundle, live=True)


def _manifest_if_whole(bundle: Path) -> Manifest | None:
    try:
        return Bundle.open(bundle).manifest
    except InputError:
        return None


def _write(parts: list[tuple[str, Path]], store: Store, bundle: Path) -> None:
    bundle.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=bundle.parent, prefix=".unfinished-") as scratch:
        draft = Path(scratch, bundle.name)
        manifest = _assemble(parts, store, draft)
        manifest.write(draft)
        manifest.probes = _probe(draft, store)
        manifest.write(draft)
        _flush(*draft.rglob("*"), draft)
        if bundle.exists():
            bundle.rename(Path(scratch, "damaged"))
        draft.rename(bundle)
    _flush(bundle.parent)


def _assemble(parts: list[tuple[str, Path]], store: Store, draft: Path) -> Manifest:
    for name, source in parts:
        if source.is_dir():
            shutil.copytree(source, draft / name, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, draft / name)
    store.export(draft / layout.LOGS_FOLDER)
    files = sorted(file for file in draft.rglob("*") if file.is_file())
    return Manifest(
        version=draft.name,
        as_of=to_datetime(store.as_of),
        has_ranker=(draft / layout.RANKER_FOLDER).exists(),
        config=store.config,
        checksums={file.relative_to(draft).as_posix(): checksum(file) for file in files},
    )


def _probe(draft: Path, store: Store) -> list[Probe]:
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


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
