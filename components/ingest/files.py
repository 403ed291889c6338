"""Finds a table's files, and what their folders say about them."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nextwatch.components.ingest.dated import within_window
from nextwatch.features.activity import EVENT_TABLES
from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.storage import bucket_of, is_remote, place, reaching
from nextwatch.schemas.tables import Table
from nextwatch.schemas.time import to_moment

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def input_files(config: Config, as_of: str = "") -> dict[str, list[Path]]:
    """By table, without those that lie outside the rolling window."""
    files = {name: list_files(name, table) for name, table in config.tables.items()}
    if length := config.split.window_length:
        for name in files.keys() & EVENT_TABLES:
            files[name] = within_window(files[name], length, to_moment(as_of) if as_of else None)
    return files


def list_files(name: str, table: Table) -> list[Path]:
    """The files of the table that the config calls `name`: sorted, and each once."""
    files: list[Path] = []
    for path in table.path:
        if not (found := list((_expand_remote if is_remote(path) else _expand)(place(path)))):
            raise InputError(f"{name}.path matches no file: {path}")
        files += found
    by_target = {
        file if is_remote(file) else file.resolve(): file for file in sorted(files, key=str)
    }
    return sorted(by_target.values(), key=str)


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


def _expand_remote(path: Path) -> Iterator[Path]:
    (files, pattern), scheme = bucket_of(path), str(path).partition("://")[0]
    with reaching(path):
        for match, found in files.glob(pattern, detail=True).items():
            for name in files.find(match) if found["type"] == "directory" else [match]:
                found_parts = set(name.split("/")) - set(pattern.split("/"))
                if not name.endswith("/") and not any(map(_is_marker, found_parts)):
                    yield place(f"{scheme}://{name}")


def _glob(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, follows links to folders."""
    return [folder / match for match in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207


def _is_marker(name: str) -> bool:
    return (name.startswith(("_", ".")) and "=" not in name) or name.endswith(".crc")
