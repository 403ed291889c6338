"""A proposal as commented YAML."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from nextwatch.tools.proposal.proposal import Proposal
from nextwatch.tools.proposal.roles import Reading

_WIDTH = 100
_PURPOSES = {
    "watches": "Every play of a video. This is the only table that is required.",
    "impressions": "What was shown, clicked or not. The ranker learns from these.",
    "searches": "What users searched for.",
    "users": "What is known about users. Leave out totals that include their later watches.",
    "videos": "The catalogue. Leave out totals, such as views, that include later watches.",
}
_ENDING = """
# split: {window: 30d}  # How far back to read. By default, all of it.
# keep: 7               # How many runs and bundles to keep. By default, all of them.
"""


def config_text(proposal: Proposal, folder: Path) -> str:
    """For a file in `folder`."""
    lines = [
        "# Proposed from your files' first rows. `nextwatch check` shows how they are read.",
        "# Paths start at this file, and most other values name a column.",
        "output: out",
    ]
    for reading in proposal.tables.values():
        lines += [
            "",
            f"# {_PURPOSES[reading.table]}",
            f"{reading.table}:",
            *_table(reading, folder),
        ]
    lines += [""] * bool(proposal.left_out)
    for file, reason in proposal.left_out.items():
        lines += _comment(f"Not used: {_relative(file, folder)}: {reason}", "")
    return "\n".join([*lines, _ENDING])


def _table(reading: Reading, folder: Path) -> Iterator[str]:
    paths = [_relative(path, folder) for path in reading.settings["path"]]
    for key, value in (reading.settings | {"path": paths if paths[1:] else paths[0]}).items():
        if key in reading.doubts:
            yield from _comment(f"Check: {reading.doubts[key]}", "  ")
        yield textwrap.indent(_setting(key, value), "  ")
    if reading.unused:
        yield from _comment(f"Other columns: {', '.join(c.name for c in reading.unused)}", "  ")


def _setting(key: str, value: Any) -> str:
    flow = None if isinstance(value, list | dict) else False
    return yaml.safe_dump({key: value}, allow_unicode=True, default_flow_style=flow).rstrip()


def _comment(text: str, indent: str) -> list[str]:
    """A line break in a column's name cannot end it."""
    text = "".join(own if own.isprintable() else " " for own in text)
    wrapper = textwrap.TextWrapper(_WIDTH, f"{indent}# ", f"{indent}#   ", break_long_words=False)
    return wrapper.wrap(text)


def _relative(path: str, folder: Path) -> str:
    return path.removeprefix(f"{folder}/")
