"""The list of the files that a stage wrote, kept beside its artifact.

Only what is on such a list is ever removed. TFX's cache also needs it, since that asks only whether
the folder exists.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nextwatch.errors import InputError
from nextwatch.storage.files import (
    children,
    is_file,
    is_remote,
    read_text,
    remove_file,
    remove_tree,
    replace_text,
    sizes_in,
)

_ENDING = ".files.json"


def claim(artifact: Path) -> None:
    """Records that a stage is about to fill the folder, so that a kill leaves no orphans."""
    if is_file(_file(artifact)):
        remove_artifact(artifact)
    if sizes_in(artifact):
        raise InputError(f"{artifact} holds files that nextwatch did not write. Move them away")
    replace_text(_file(artifact), "null")


def take_inventory(artifact: Path) -> None:
    replace_text(_file(artifact), json.dumps(sizes_in(artifact)))


def recorded(stage: Path) -> list[Path]:
    """The artifacts in a stage's folder that have a claim or an inventory."""
    files = (file for kind in children(stage) for file in children(kind))
    names = {file: file.name.removesuffix(_ENDING) for file in files}
    return [f.with_name(name) for f, name in names.items() if name != f.name and name.isdigit()]


def is_unfinished(artifact: Path) -> bool:
    return _listed(artifact) is None


def is_whole(artifact: Path) -> bool:
    """A file that was added counts too, since the next stage would read it."""
    return _listed(artifact) == sizes_in(artifact)


def remove_artifact(artifact: Path) -> None:
    """Of those that are `recorded`. The record goes last."""
    if (listed := _listed(artifact)) is None:
        remove_tree(artifact)
    else:
        remove_files(artifact, listed)
    remove_file(_file(artifact))


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Only those, in order, and then the folders that are left empty."""
    files = [folder / name for name in names if not {"", ".."} & set(name.split("/"))]
    for file in files:
        remove_file(file)
    parents = {parent for file in files for parent in file.parents if parent.is_relative_to(folder)}
    for parent in [] if is_remote(folder) else [*sorted(parents, reverse=True), folder]:
        with suppress(OSError):
            parent.rmdir()


def _listed(artifact: Path) -> dict[str, int] | None:
    """None for a claim. A list that is missing or damaged vouches for no file."""
    with suppress(FileNotFoundError, ValueError):
        listed = json.loads(read_text(_file(artifact)))
        return None if listed is None else dict(listed)
    return {"": -1}


def _file(artifact: Path) -> Path:
    return artifact.with_name(artifact.name + _ENDING)
