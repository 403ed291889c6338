"""Opens a bundle, and refuses one that is not exactly what was published."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from nextwatch.bundles.output import resolve_link
from nextwatch.errors import BrokenBundleError
from nextwatch.schemas.manifest import FORMAT, Manifest
from nextwatch.schemas.text import utf8
from nextwatch.storage.files import checksum, copy, is_file, is_remote, read_text, storage_errors


@dataclass(frozen=True)
class Bundle:
    folder: Path
    """On this machine."""
    manifest: Manifest
    _download: TemporaryDirectory[str] | None = field(default=None, compare=False)

    @classmethod
    def open(cls, path: Path) -> "Bundle":
        # Followed once, so that a push while loading cannot mix two bundles.
        source = folder = resolve_link(path)
        manifest, download = read_manifest(source), None
        if is_remote(source):
            download = TemporaryDirectory()
            with storage_errors(source):
                copy(source, folder := Path(download.name))
        for name, expected in manifest.checksums.items():
            if not (folder / name).is_file():
                raise BrokenBundleError(f"{source / name}: missing from the bundle")
            if checksum(folder / name) != expected:
                raise BrokenBundleError(f"{source / name}: damaged, or from another bundle")
        return cls(folder, manifest, download)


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
