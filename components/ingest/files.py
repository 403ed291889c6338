"""Finds a table's files, and what their folders say about them."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nextwatch.schemas.errors import InputError
from nextwatch.schemas.tables import Table

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def list_files(name: str, table: Table) -> list[Path]:
    """The files of the table that the config calls `name`: sorted, and each once."""
    files: list[Path] = []
    for path in table.path:
        if not (found := list(_expand(Path(path)))):
            raise InputError(f"{name}.path matches no file: {path}")
        files += found
    by_target = {file.resolve(): file for file in sorted(files)}
    return sorted(by_target.values())


def partition_values(file: Path) -> dict[str, str | None]:
    """The columns that folders such as `day=2026-03-04` stand for."""
    pairs = [folder.split("=", 1) for folder in file.parent.parts if "=" in folder]
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs
    }


def _expand(path: Path) -> Iterator[Path]:
    # What exists is taken literally, so a folder named "logs [old]" is no pattern.
    root = next(place for place in (path, *path.parents) if os.path.exists(place))  # noqa: PTH110
    if root == path and not path.is_dir():
        yield path
        return
    pattern = path.relative_to(root)
    for match in _glob(root, str(pattern)) if pattern.parts else [root]:
        for file in _glob(match, "**") if match.is_dir() else [match]:
            found_parts = set(file.relative_to(root).parts) - set(pattern.parts)
            if not file.is_dir() and not any(map(_is_marker, found_parts)):
                yield file


def _glob(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, follows links to folders."""
    return [folder / match for match in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207


def _is_marker(name: str) -> bool:
    return (name.startswith(("_", ".")) and "=" not in name) or name.endswith(".crc")
