"""Opens a bundle, and refuses one that is not exactly what was published."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from nextwatch.schemas.errors import InputError
from nextwatch.schemas.manifest import FORMAT, Manifest


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> "Bundle":
        # Resolved once, so that a push while loading cannot mix two bundles.
        folder = path.resolve()
        manifest = _read_manifest(folder)
        for name, expected in manifest.checksums.items():
            if not (folder / name).is_file():
                raise InputError(f"{folder / name}: missing from the bundle")
            if checksum(folder / name) != expected:
                raise InputError(f"{folder / name}: damaged, or from another bundle")
        return cls(folder, manifest)


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _read_manifest(folder: Path) -> Manifest:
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
