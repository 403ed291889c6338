"""A list of the files that a stage wrote, kept beside its artifact.

TFX's cache asks only whether the folder exists, and pruning must leave others' files alone.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nextwatch.schemas.storage import is_remote, remove_tree, replace_text, sizes_in


def take_inventory(artifact: Path) -> None:
    replace_text(_file(artifact), json.dumps(sizes_in(artifact)))


def is_whole(artifact: Path) -> bool:
    """A file that was added counts too, since the next stage would read it."""
    return _listed(artifact) == sizes_in(artifact)


def remove_artifact(artifact: Path) -> None:
    """Without an inventory, it is what a killed stage left."""
    if (listed := _listed(artifact)) is None:
        remove_tree(artifact)
    else:
        remove_files(artifact, listed)
        if not sizes_in(artifact):  # Or else it stays, to say that what is left is not ours.
            _file(artifact).unlink()


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Only those, in order, and then the folders that are left empty."""
    files = [folder / name for name in names]
    for file in files:
        file.unlink(missing_ok=True)
    parents = {parent for file in files for parent in file.parents if parent.is_relative_to(folder)}
    for parent in [] if is_remote(folder) else [*sorted(parents, reverse=True), folder]:
        with suppress(OSError):
            parent.rmdir()


def _listed(artifact: Path) -> dict[str, int] | None:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(_file(artifact).read_bytes()))
    return None


def _file(artifact: Path) -> Path:
    return artifact.with_name(f"{artifact.name}.files.json")
