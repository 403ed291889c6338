"""Chooses the tables of a config among some files."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from nextwatch.errors import InputError
from nextwatch.logs.readers.raw import UnreadableError
from nextwatch.logs.readers.reader import check_file
from nextwatch.schemas.config import Config
from nextwatch.schemas.settings import TABLES
from nextwatch.tools.proposal.families import Family, families, files_at
from nextwatch.tools.proposal.peek import peek
from nextwatch.tools.proposal.roles import Reading, read_as_table

_ONLY_FOR_IMPRESSIONS = ("clicked", "page", "source", "score", "seed_video")
_MOST_FAMILIES = 200


@dataclass
class Proposal:
    tables: dict[str, Reading] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """Files, each with the reason."""


def propose(paths: Sequence[str], encoding: str) -> Proposal:
    proposal, readings = Proposal(), []
    if len(found := families(paths)) > _MOST_FAMILIES:
        raise InputError(
            f"{', '.join(paths)}: {len(found):,} kinds of file; name one of each table"
        )
    for family in found:
        try:
            readings.append(_read(family, encoding))
        except UnreadableError as error:
            advice = "; give --encoding" * (error.setting == "encoding")
            proposal.left_out[family.paths[0]] = f"{error}{advice}"
    for reading in sorted(readings, key=_sureness, reverse=True):
        chosen = proposal.tables.setdefault(reading.table, reading)
        if _layout(chosen) != _layout(reading):
            reason = f"other files make a better {reading.table} table"
            proposal.left_out[reading.settings["path"][0]] = reason
        elif chosen is not reading:
            chosen.settings["path"] += reading.settings["path"]
            chosen.doubts["path"] = (
                f"these have the same columns; keep those that are {chosen.table}"
            )
    if "watches" not in proposal.tables and "impressions" in proposal.tables:
        proposal.tables["watches"] = _clicks_of(proposal.tables["impressions"])
    if "watches" not in proposal.tables:
        reasons = [f"{own.settings['path'][0]}: {name}" for name, own in proposal.tables.items()]
        reasons += [f"{file}: {reason}" for file, reason in proposal.left_out.items()]
        raise InputError(
            "\n  ".join(["no file has a user, a video and a time in each row", *reasons])
        )
    proposal.tables = {name: proposal.tables[name] for name in TABLES if name in proposal.tables}
    _try_out(proposal)
    return proposal


def _read(family: Family, encoding: str) -> Reading:
    file, doubt = max(family.files[-20:], key=lambda own: own.stat().st_size), ""
    try:
        sample = peek(file, encoding)
    except UnicodeError:
        # Any bytes are Latin-1, which is enough to find the columns. The user confirms the rest.
        sample, doubt = peek(file, "latin-1"), f"it is not {encoding}, so this is a guess"
    if not (reading := read_as_table(family.name, sample)):
        raise UnreadableError(f"no table is made of the columns {str([*sample.columns])[:200]}")
    reading.settings = {"path": family.paths} | reading.settings
    reading.doubts |= {"encoding": doubt} if doubt else {}
    return reading


def _layout(reading: Reading) -> object:
    return reading.settings | {"path": []}, {column.name for column in reading.unused}


def _sureness(reading: Reading) -> tuple[bool, int, int]:
    size = sum(file.stat().st_size for file in files_at(reading.settings["path"])[-20:])
    return not {"user", "video"} & reading.doubts.keys(), len(reading.settings), size


def _clicks_of(impressions: Reading) -> Reading:
    watches = deepcopy(impressions)
    watches.table, clicked = "watches", watches.settings.get("clicked")
    watches.settings = {k: v for k, v in watches.settings.items() if k not in _ONLY_FOR_IMPRESSIONS}
    if clicked:
        watches.settings["where"] = watches.settings.get("where", {}) | {clicked: 1}
    else:
        watches.doubts["path"] = "these may be impressions; if so, keep the watches with `where`"
    return watches


def _try_out(proposal: Proposal) -> None:
    """What a run would stop at, such as dates that can be read two ways, becomes a doubt."""
    config = Config.model_validate({name: own.settings for name, own in proposal.tables.items()})
    for name, table in config.tables.items():
        try:
            check_file(name, table, files_at(table.path)[-1])
        except InputError as error:
            proposal.tables[name].doubts["path"] = str(error)
