"""Groups files that differ only in a date or a part's number."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import or_
from pathlib import Path

from nextwatch.bundles.output import Output
from nextwatch.errors import InputError
from nextwatch.logs.readers.files import list_files
from nextwatch.schemas.tables import Table

_UNIQUE = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_NUMBERS = re.compile(r"[\d*]+([-_][\d*]+)*")
_ONE_OF_MANY = re.compile(rf"^part-|^0{{3}}|20\d\d-?[01]\d-?[0-3]\d|{_UNIQUE.pattern}")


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
        steps = list(zip(*(name.split("/") for name in names), strict=True))
        varying = [len(set(step)) > 1 for step in steps]
        likely = [bool(re.search(r"=\d", step[0])) for step in steps[:-1]]
        likely.append(bool(_ONE_OF_MANY.search(steps[-1][0])))
        for wild in (list(map(or_, varying, likely)), varying):
            pattern = "/".join(
                _as_glob(glob.escape(step[0])) if is_wild else step[0]
                for step, is_wild in zip(steps, wild, strict=True)
            )
            with suppress(InputError):
                if files_at([pattern]) == self.files:
                    return [pattern]
        return names


def families(paths: Sequence[str]) -> list[Family]:
    """Without what an earlier run wrote."""
    groups = defaultdict[str, list[Path]](list)
    files = files_at(paths)
    outputs = {file.parent for file in files if file == Output(file.parent).metadata}
    for file in files:
        if outputs.isdisjoint(file.parents):
            groups[_as_glob(str(file))].append(file)
    return list(map(Family, groups.values()))


def _as_glob(name: str) -> str:
    return _NUMBERS.sub("*", _UNIQUE.sub("*", name))


def files_at(paths: Sequence[str]) -> list[Path]:
    try:
        return [file.absolute() for file in list_files("", Table(path=list(paths)))]
    except InputError as error:
        raise InputError(str(error).removeprefix(".")) from None
