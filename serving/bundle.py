"""Opens a bundle, and refuses one that is not exactly what was published."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from nextwatch.schemas.errors import InputError
from nextwatch.schemas.manifest import FORMAT, Manifest
from nextwatch.schemas.output import follow
from nextwatch.schemas.storage import checksum, copy, is_remote, reaching


@dataclass(frozen=True)
class Bundle:
    folder: Path
    """On this machine."""
    manifest: Manifest
    _download: TemporaryDirectory[str] | None = field(default=None, compare=False)

    @classmethod
    def open(cls, path: Path) -> "Bundle":
        # Followed once, so that a push while loading cannot mix two bundles.
        source = folder = follow(path)
        manifest, download = read_manifest(source), None
        if is_remote(source):
            download = TemporaryDirectory()
            with reaching(source):
                copy(source, folder := Path(download.name))
        for name, expected in manifest.checksums.items():
            if not (folder / name).is_file():
                raise InputError(f"{source / name}: missing from the bundle")
            if checksum(folder / name) != expected:
                raise InputError(f"{source / name}: damaged, or from another bundle")
        return cls(folder, manifest, download)


def read_manifest(folder: Path) -> Manifest:
    file = folder / Manifest.file
    if not file.is_file():
        raise InputError(
            f"{folder}: not a bundle: no {file.name}. A run publishes <output>/current"
        )
    try:
        fields = json.loads(file.read_bytes())
        if fields["format"] <= FORMAT:
            return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file}: damaged: {error}") from None
    raise InputError(f"{file}: format {fields['format']} is newer than {FORMAT}; upgrade nextwatch")
