"""Erases users from every bundle of an output, in place."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Flags, ints, take_or_null
from nextwatch.bundles import changes
from nextwatch.bundles.bundle import file_of
from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.logs.forgotten import Forgotten
from nextwatch.schemas.manifest import LOGS_FOLDER, SOURCES_FOLDER, Manifest
from nextwatch.schemas.summary import Evaluation
from nextwatch.storage.files import checksum, is_file, local_for_reading
from nextwatch.storage.parquet import read_parquet, write_parquet

_USERS_FILE = "users.parquet"


def erase_from_bundles(output: Output, forgotten: Forgotten) -> tuple[set[str], int]:
    """Returns the users who were found, and how many bundles were changed."""
    registry, found, changed = Registry(output), set[str](), 0
    with registry.changing():
        for run in registry.bundles():
            # A run and its updates together, since they share files.
            family = {registry.folder(own): own for own in (run, *registry.updates(run.version))}
            with changes.drafting(output.bundles) as scratch:
                eraser = _Eraser(forgotten, scratch)
                settled = {at: eraser.prepare(at, manifest) for at, manifest in family.items()}
                if eraser.drafts or settled != family:
                    changes.rewrite(settled, eraser.drafts)
                    found, changed = found | eraser.found, changed + len(family)
    return found, changed


def without_samples(evaluation: Evaluation, forgotten: Forgotten) -> Evaluation:
    samples = [own for own in evaluation.samples if not _is_one_of(forgotten, own.user)]
    return evaluation.model_copy(update={"samples": samples})


def _is_one_of(forgotten: Forgotten, user: str | None) -> bool:
    return bool(forgotten.holds(pa.array([user], pa.string()))[0])


class _Eraser:
    def __init__(self, forgotten: Forgotten, scratch: Path) -> None:
        self._forgotten, self._scratch = forgotten, scratch
        self.found = set[str]()
        self.drafts: dict[str, Path] = {}
        """By the checksum of the file that each replaces."""

    def prepare(self, bundle: Path, manifest: Manifest) -> Manifest:
        """Drafts the files that must change, and gives the manifest without the users' probes."""
        files = {name: file_of(bundle, manifest, name) for name in manifest.checksums}
        checksums = manifest.checksums | {
            name: _checksum(files[name]) for name in manifest.replacing
        }
        files = {name: file for name, file in files.items() if is_file(file)}
        for name, table in self._tables(files):
            write_parquet(table, self._draft(checksums[name]))
        if file := files.get(Evaluation.file):
            evaluation = Evaluation.read(file.parent)
            if (left := without_samples(evaluation, self._forgotten)) != evaluation:
                self._draft(checksums[Evaluation.file]).write_text(
                    left.model_dump_json(indent=2), "utf-8"
                )
        probes = [own for own in manifest.probes if not _is_one_of(self._forgotten, own.user)]
        return manifest.model_copy(
            update={"checksums": checksums, "probes": probes, "replacing": {}}
        )

    def _tables(self, files: dict[str, Path]) -> Iterator[tuple[str, pa.Table]]:
        for name, file in files.items():
            if name.startswith(f"{LOGS_FOLDER}/shard-"):
                if file.name == _USERS_FILE:
                    yield from self._shard(PurePosixPath(name).parent, files)
            elif name.startswith((f"{LOGS_FOLDER}/recent/", f"{SOURCES_FOLDER}/changes-")):
                table = read_parquet(file)
                if "user" in table.column_names and (theirs := self._theirs(table)).any():
                    yield name, table.filter(~theirs)

    def _shard(
        self, shard: PurePosixPath, files: dict[str, Path]
    ) -> Iterator[tuple[str, pa.Table]]:
        """Each keeps an empty row, so that the others keep their numbers. That row goes last."""
        users = read_parquet(files[f"{shard}/{_USERS_FILE}"])
        if not (theirs := self._theirs(users)).any():
            return
        for name, file in files.items():
            if name.startswith(f"{shard}/") and file.name != _USERS_FILE:
                events = read_parquet(file)
                if (is_theirs := theirs[ints(events["user"])]).any():
                    yield name, events.filter(~is_theirs)
        yield (
            f"{shard}/{_USERS_FILE}",
            take_or_null(users, np.where(theirs, -1, np.arange(len(users)))),
        )

    def _theirs(self, table: pa.Table) -> Flags:
        theirs = self._forgotten.holds(table["user"])
        self.found.update(table["user"].filter(theirs).unique().to_pylist())
        return theirs

    def _draft(self, replaced: str) -> Path:
        return self.drafts.setdefault(replaced, self._scratch / replaced)


def _checksum(file: Path) -> str:
    with local_for_reading(file) as local:
        return checksum(local)
