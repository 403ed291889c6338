"""Finds a table's files, and what their folders say about them."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from nextwatch.errors import InputError
from nextwatch.logs.activity import EARLIER, EVENT_TABLES
from nextwatch.logs.readers.dated import around_window
from nextwatch.schemas.settings import IngestSettings
from nextwatch.schemas.tables import Table
from nextwatch.schemas.time import to_moment
from nextwatch.storage.files import is_remote, matching, storage_errors, to_path

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def input_files(config: IngestSettings, as_of: str = "") -> dict[str, list[Path]]:
    """By table, without those that lie outside the rolling window.

    Watches from before it are under `EARLIER`, unless videos may be offered again anyway.
    """
    files = {name: list_files(name, table) for name, table in config.tables.items()}
    if length := config.split.window_length:
        for name in files.keys() & EVENT_TABLES:
            older, files[name] = around_window(
                files[name], length, to_moment(as_of) if as_of else None
            )
            if name == "watches" and older and config.serving.rewatch is not True:
                files[EARLIER] = older
    return files


def table_of(name: str, config: IngestSettings) -> tuple[str, Table]:
    """The config's name for a key of `input_files`, and how its files are read."""
    return ("watches", config.watches.bare) if name == EARLIER else (name, config.tables[name])


def list_files(name: str, table: Table) -> list[Path]:
    """The files of the table that the config calls `name`: sorted, and each once."""
    files: list[Path] = []
    for path in table.path:
        if not (found := list((_expand_remote if is_remote(path) else _expand)(to_path(path)))):
            raise InputError(f"{name}.path matches no file: {path}")
        files += found
    by_target = {
        file if is_remote(file) else file.resolve(): file for file in sorted(files, key=str)
    }
    return sorted(by_target.values(), key=str)


@contextmanager
def readable(file: Path) -> Iterator[None]:
    """Names the file that cannot be opened."""
    try:
        with storage_errors(file):
            yield
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror or error}") from None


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
    with storage_errors(path):
        found = matching(path)
    return (file for file in found if not any(map(_is_marker, set(file.parts) - set(path.parts))))


def _glob(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, follows links to folders."""
    return [folder / match for match in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207


def _is_marker(name: str) -> bool:
    return (name.startswith(("_", ".")) and "=" not in name) or name.endswith(".crc")
