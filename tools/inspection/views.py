"""Records on a terminal: many as a table, or one as a card."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from nextwatch.schemas.features import VIDEO_SPACE
from nextwatch.tools.inspection.examples import Examples
from nextwatch.tools.inspection.records import Record, in_order
from nextwatch.tools.list_output import printable

_COLUMNS = {
    "candidate": ("user", "label", "weight", "example_age", "history"),
    "ranker": ("user", "video", "clicked", "watch_time", "example_age", "last_watched"),
}
_MOST_COLUMNS = 7
_ITEMS_IN_TABLE, _ITEMS_ON_CARD = 3, 12
_LONGEST_VALUE = 80


def plain_table(*columns: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")
    for name in columns:
        table.add_column(printable(name), overflow="fold")
    return table


def record_table(records: Sequence[Record], examples: Examples | None) -> Table:
    names = in_order(list({name for record in records for name in record}))
    columns = _COLUMNS[examples.stage] if examples else names[:_MOST_COLUMNS]
    table = plain_table(*columns)
    for record in records:
        table.add_row(*(_cell(record, name, examples, _ITEMS_IN_TABLE) for name in columns))
    if hidden := len(names) - len(columns):
        table.caption = f"--full shows the other {hidden} of the {len(names)} features."
    return table


def record_card(raw: Record, transformed: Record | None, examples: Examples | None) -> Table:
    card = plain_table("feature", "raw", *(["transformed"] if transformed else []))
    card.columns[0].style = "bold"
    for name in raw:
        beside = (
            [_cell(transformed, name, None, _ITEMS_ON_CARD, name == "history")]
            if transformed
            else []
        )
        card.add_row(printable(name), _cell(raw, name, examples, _ITEMS_ON_CARD), *beside)
    return card


def number(value: float) -> str:
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:.4g}"


def _cell(
    record: Record, name: str, examples: Examples | None, most: int, newest_first: bool = False
) -> Text:
    """A long list shows its newest items, which the network's history has first."""
    value = record.get(name)
    if value in (None, "", []):
        return Text("–", "dim")
    items = value if isinstance(value, list) else [value]
    shown = items[:most] if newest_first else items[-most:]
    parts = list(map(_value, shown))
    if examples and name in (field.name for field in examples.spec.spaces[VIDEO_SPACE]):
        for part, title in zip(parts, examples.titles(shown), strict=True):
            part.append_text(Text.assemble(" ", _value(title), style="dim") if title else Text())
    if len(shown) < len(items):
        parts.insert(most if newest_first else 0, Text(f"… {len(items) - most} more", "dim"))
    has_titles = any(part.spans for part in parts)
    return Text("\n" if has_titles else ", ").join(parts)


def _value(value: Any) -> Text:
    text = number(value) if isinstance(value, float) else "–" if value is None else str(value)
    return printable(text[:_LONGEST_VALUE] + "…" * (len(text) > _LONGEST_VALUE))
