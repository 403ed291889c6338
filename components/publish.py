"""The Publish stage: assembles a bundle, tries it, and makes it live in one step.

TFX's Pusher is not atomic, and drops nested SavedModels.
"""

import hashlib
import math
import os
from datetime import UTC, datetime
from itertools import chain, filterfalse, islice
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
from nextwatch.components.shelf import UNFINISHED, Shelf
from nextwatch.components.trainer.layout import SAVED_MODEL_FOLDER, STATE_FOLDER
from nextwatch.features.store import Store
from nextwatch.features.threads import in_threads
from nextwatch.schemas import manifest as layout
from nextwatch.schemas.errors import InputError, RefusedError
from nextwatch.schemas.manifest import Manifest, Probe
from nextwatch.schemas.output import Output
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.storage import checksum, copy, is_remote, place, replace_text, sizes_in
from nextwatch.schemas.summary import Evaluation, Publication, Verdict
from nextwatch.schemas.time import to_datetime
from nextwatch.serving.bundle import Bundle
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
    decided = Verdict.read(place(verdict.uri))
    if decided.refusals:
        raise RefusedError("; ".join(decided.refusals))
    store, _ = open_store(settings, logs, window)
    parts = [
        (layout.CANDIDATE_FOLDER, place(candidate.uri) / SAVED_MODEL_FOLDER),
        (layout.VIDEO_VECTORS_FILE, place(candidate.uri) / layout.VIDEO_VECTORS_FILE),
        (layout.INDEX_FOLDER, place(index.uri)),
        (Evaluation.file, place(evaluation.uri) / Evaluation.file),
        (Profile.file, place(window.uri) / Profile.file),
        (f"{layout.TRAINING_FOLDER}/candidate", place(candidate.uri) / STATE_FOLDER),
    ]
    if ranker and not decided.ranker_dropped:
        parts += [
            (layout.RANKER_FOLDER, place(ranker.uri) / SAVED_MODEL_FOLDER),
            (layout.LOGS_FOLDER, place(totals.uri)),
            (f"{layout.TRAINING_FOLDER}/ranker", place(ranker.uri) / STATE_FOLDER),
        ]
    publication = push(parts, store)
    publication.write(place(pushed.uri))
    pushed.set_int_custom_property("pushed", int(not publication.not_live))
    pushed.set_string_custom_property("pushed_destination", str(publication.bundle))


def push(parts: list[tuple[str, Path]], store: Store) -> Publication:
    """Whatever fails or is killed on the way, the live bundle stays whole.

    `parts` are each a name in the bundle, and the file or folder to copy there.
    """
    shelf = Shelf(Output(store.config.output))
    bundle = shelf.output.bundles / _version(parts, store)
    shelf.clear_unfinished()
    manifest = _manifest_if_whole(bundle) or _write(parts, store, bundle)
    if shelf.withdrawal(manifest).exists():
        return Publication(bundle=bundle, not_live="it was rolled back")
    is_newer = (live := shelf.live()) and live.as_of > manifest.as_of
    if is_newer and _manifest_if_whole(shelf.output.current):
        return Publication(bundle=bundle, not_live="the live bundle has newer data")
    shelf.make_live(manifest)
    _flush(shelf.output.folder)
    return Publication(bundle=bundle)


def _version(parts: list[tuple[str, Path]], store: Store) -> str:
    """The same parts give the same version, so a rerun finds its bundle made."""
    files = [[s] if s.is_file() else [s / name for name in sizes_in(s)] for _, s in parts]
    contents = list(in_threads(checksum, chain.from_iterable(files)))
    origin = f"{contents} {store.folder} {store.start} {store.config.model_dump_json()}"
    digest = hashlib.sha256(origin.encode()).hexdigest()
    return f"{to_datetime(store.as_of):%Y%m%dT%H%M%SZ}-{digest[:10]}"


def _manifest_if_whole(bundle: Path) -> Manifest | None:
    try:
        return Bundle.open(bundle).manifest
    except InputError:
        return None


def _write(parts: list[tuple[str, Path]], store: Store, bundle: Path) -> Manifest:
    beside = None if is_remote(bundle) else bundle.parent
    if beside:
        beside.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=beside, prefix=UNFINISHED) as scratch:
        draft = Path(scratch, bundle.name)
        manifest = _assemble(parts, store, draft)
        manifest.write(draft)
        manifest.probes = _probe(draft, store)
        manifest.write(draft)
        if beside:
            _move_in(draft, bundle)
        else:
            _upload(draft, bundle, manifest)
    return manifest


def _move_in(draft: Path, bundle: Path) -> None:
    _flush(*draft.rglob("*"), draft)
    if bundle.exists():
        bundle.rename(draft.with_name("damaged"))
    draft.rename(bundle)
    _flush(bundle.parent)


def _upload(draft: Path, bundle: Path, manifest: Manifest) -> None:
    """A bucket cannot rename. There the manifest, which goes last, is what makes a bundle."""
    replace_text(marker := bundle.with_name(UNFINISHED + bundle.name), "")
    (bundle / Manifest.file).unlink(missing_ok=True)
    list(in_threads(lambda name: copy(draft / name, bundle / name), manifest.checksums))
    manifest.write(bundle)
    marker.unlink()


def _assemble(parts: list[tuple[str, Path]], store: Store, draft: Path) -> Manifest:
    for name, source in parts:
        copy(source, draft / name)
    store.export(draft / layout.LOGS_FOLDER)
    return Manifest(
        version=draft.name,
        as_of=to_datetime(store.as_of),
        made=datetime.now(UTC),
        has_ranker=(draft / layout.RANKER_FOLDER).exists(),
        # So that a machine that serves needs no file system for where the bundle was made.
        config=store.config.model_copy(update={"output": Path()}),
        checksums={name: checksum(draft / name) for name in sizes_in(draft)},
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
    for path in filterfalse(is_remote, paths):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
