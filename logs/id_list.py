"""A user's file that names some users."""

import re
from contextlib import suppress
from pathlib import Path

from nextwatch.errors import InputError
from nextwatch.logs.readers.files import readable
from nextwatch.logs.readers.reader import read_file
from nextwatch.schemas.settings import Settings
from nextwatch.schemas.tables import Users


def read_ids(file: Path, config: Settings) -> list[str]:
    """From a column that is named as in the logs, or else from lines that hold nothing more."""
    with readable(file):
        file.stat()
    names = [config.watches.user, *([config.users.id] if config.users else [])]
    for name in names:
        with suppress(InputError):
            return _column(file, Users(path=[str(file)], id=name))
    expected = f"Expected one id on each line, or a column {names[0]!r}"
    try:
        lines = _column(file, Users(path=[str(file)], id="id", columns=["id"]))
    except InputError as error:
        raise InputError(f"{str(error).partition('; set')[0]}. {expected}") from None
    if lines and all(re.search("[,;\t]", line) for line in lines):
        raise InputError(f"{file}: it has several columns. {expected}")
    has_header = bool(lines and re.fullmatch(r"(?i)(users?[ _-]?)?ids?|users?", lines[0]))
    return lines[has_header:]


def _column(file: Path, table: Users) -> list[str]:
    """No row is passed over, since its user would not be forgotten."""
    ids = list[str]()
    for parsed in read_file("--users-file", table, file):
        for rejected in parsed.rejected.to_pylist():
            if rejected["reason"] != "missing value":
                raise InputError(f"{file}: {rejected['reason']}: {rejected['row']}")
        ids += map(str.strip, parsed.rows["user"].to_pylist())
    return ids
