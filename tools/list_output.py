"""Recommendations as a table on the terminal."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from nextwatch.schemas.scores import SCORE_UNITS, Weighting


def printable(value: object) -> Text:
    """Users' text with no markup, and no character that a terminal would act on."""
    return Text(
        "".join(c if unicodedata.category(c) != "Cc" else repr(c)[1:-1] for c in str(value))
    )


def list_table(
    rows: Sequence[Any], weighting: Weighting | None, *, with_user: bool = False
) -> Table:
    ranked = any(row["score"] != row["candidate_score"] for row in rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    texts = ["user"] * with_user + ["video"] + ["title"] * any(row["title"] for row in rows)
    table.add_column("#", justify="right")
    for name in texts:
        table.add_column(name, overflow="fold")
    table.add_column(
        SCORE_UNITS[weighting].heading if ranked and weighting else "score", justify="right"
    )
    table.add_column("source", style="dim")
    reasons = ["because"] * any(row["because"] for row in rows)
    for name in reasons:
        table.add_column(name, style="dim", overflow="fold")
    for row in rows:
        before, after = (
            [printable(row[n] or "") for n in own] for own in (texts, ["source", *reasons])
        )
        table.add_row(str(row["rank"]), *before, f"{row['score']:.2f}", *after)
    return table
