"""Groups files that differ only in a date or a part's number."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nextwatch.components.ingest.files import list_files
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.tables import Table

_VARYING = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d+([-_]\d+)*")


@dataclass(frozen=True)
class Family:
    files: list[Path]

    @property
    def name(self) -> str:
        """Its file's and its folder's names, which often say what it holds."""
        *folders, file = (part for part in self.files[0].parts if "=" not in part)
        is_part = re.match(r"(part|data|export)?[-_.\d]", file.lower())
        return f"{folders[-1]}/{file}".lower() if is_part and folders else file.lower()

    @property
    def paths(self) -> list[str]:
        """A glob, so that tomorrow's file is read too, unless that takes in others of today."""
        names = list(map(str, self.files))
        pattern = "/".join(
            own[0] if len(set(own)) == 1 else _VARYING.sub("*", glob.escape(own[0]))
            for own in zip(*(name.split("/") for name in names), strict=True)
        )
        try:
            return [pattern] if files_at([pattern]) == self.files else names
        except InputError:
            return names


def families(paths: Sequence[str]) -> list[Family]:
    groups = defaultdict[str, list[Path]](list)
    for file in files_at(paths):
        groups[_VARYING.sub("0", str(file))].append(file)
    return list(map(Family, groups.values()))


def files_at(paths: Sequence[str]) -> list[Path]:
    try:
        return [file.absolute() for file in list_files("", Table(path=list(paths)))]
    except InputError as error:
        raise InputError(str(error).removeprefix(".")) from None
