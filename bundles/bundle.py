"""Opens a bundle, and refuses one that is not exactly what was published."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from nextwatch.bundles.output import resolve_link
from nextwatch.errors import BrokenBundleError
from nextwatch.schemas.manifest import FORMAT, LOGS_FOLDER, Manifest
from nextwatch.schemas.text import utf8
from nextwatch.storage.files import (
    checksum,
    copy,
    is_file,
    is_remote,
    read_text,
    share,
    storage_errors,
)
from nextwatch.storage.parquet import read_parquet


@dataclass(frozen=True)
class Bundle:
    folder: Path
    """On this machine."""
    manifest: Manifest
    _download: TemporaryDirectory[str] | None = field(default=None, compare=False)

    @classmethod
    def open(cls, path: Path, earlier: "Bundle | None" = None) -> "Bundle":
        """What an `earlier` one has downloaded is not downloaded again."""
        # Followed once, so that a push while loading cannot mix two bundles.
        source = folder = resolve_link(path)
        manifest, download = read_manifest(source), None
        if is_remote(source):
            download = TemporaryDirectory()
            _download(source, manifest, folder := Path(download.name), earlier)
        for name, expected in manifest.checksums.items():
            if not (folder / name).is_file():
                raise BrokenBundleError(f"{source / name}: missing from the bundle")
            if checksum(folder / name) not in (expected, manifest.replacing.get(name)):
                raise BrokenBundleError(f"{source / name}: damaged, or from another bundle")
        return cls(folder, manifest, download)


def file_of(bundle: Path, manifest: Manifest, name: str) -> Path:
    """A bucket has no hard links, so there an update's shared files are in the run's folder."""
    is_elsewhere = is_remote(bundle) and manifest.update and name in manifest.update.shared
    return (bundle.with_name(manifest.run) if is_elsewhere else bundle) / name


def logs_table(bundle: Path, manifest: Manifest, name: str) -> pa.Table | None:
    """By its path below the logs, if the bundle has it."""
    if (name := f"{LOGS_FOLDER}/{name}") not in manifest.checksums:
        return None
    return read_parquet(file_of(bundle, manifest, name))


def _download(bundle: Path, manifest: Manifest, folder: Path, earlier: Bundle | None) -> None:
    for name, expected in manifest.checksums.items():
        if earlier and earlier.manifest.checksums.get(name) == expected:
            share(earlier.folder / name, folder / name)
            continue
        with storage_errors(bundle):
            if is_file(file := file_of(bundle, manifest, name)):
                copy(file, folder / name)


def read_manifest(folder: Path) -> Manifest:
    utf8(str(folder), "bundle")
    file = folder / Manifest.file
    with storage_errors(file):
        text = read_text(file) if is_file(file) else None
    if text is None:
        raise BrokenBundleError(
            f"{folder}: not a bundle: no {file.name}. A run publishes <output>/current"
        )
    try:
        fields = json.loads(text)
        if fields["format"] <= FORMAT:
            return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise BrokenBundleError(f"{file}: damaged: {error}") from None
    raise BrokenBundleError(
        f"{file}: format {fields['format']} is newer than {FORMAT}; upgrade nextwatch"
    )
