"""Prints each view, for people or as JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from rich.console import Console, Group, RenderableType

from nextwatch.errors import InputError
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.storage.files import local_for_reading
from nextwatch.tools.inspection.audit import audit, audit_view
from nextwatch.tools.inspection.examples import Examples
from nextwatch.tools.inspection.records import Selection
from nextwatch.tools.inspection.stats import statistics, statistics_view
from nextwatch.tools.inspection.timeline import timeline, timeline_view
from nextwatch.tools.inspection.views import record_card, record_table

_ROWS_IN_A_TABLE = 100


@dataclass(frozen=True)
class Printer:
    selection: Selection
    examples: Examples | None
    """None for files that come without a config."""
    as_json: bool

    def records(self, *, full: bool) -> None:
        records = _noting_none(self.selection.records())
        if full or self.as_json:
            self._print(records, lambda record: Group(record_card(record, None, self.examples), ""))
            return
        page = []
        try:
            for record in records:
                page.append(record)
                if len(page) == _ROWS_IN_A_TABLE:
                    _show(record_table(page, self.examples))
                    page = []
        finally:  # What came before a damaged record is shown too.
            if page:
                _show(record_table(page, self.examples))

    def transformed(self) -> None:
        with local_for_reading(self._run("--transformed").graph) as graph:
            with libraries_logging_to(None):
                from nextwatch.tools.inspection.transformed import raw_and_transformed

                pairs = raw_and_transformed(self.selection, graph)
                # TensorFlow logs as it starts up, which is on the first record.
                first = list(islice(pairs, 1))
            for raw, own in _noting_none(chain(first, pairs)):
                if self.as_json:
                    print(json.dumps(raw | own | {"raw": raw}))
                else:
                    _show(Group(record_card(raw, own, self.examples), ""))

    def timeline(self) -> None:
        rows = timeline(self._run("--timeline"), self.selection.user or "")
        if self.as_json:
            print(*map(json.dumps, rows), sep="\n")
        else:
            _show(timeline_view(rows))

    def statistics(self) -> None:
        found = statistics(self.selection.tables(), self.examples)
        self._print([found], lambda found: Group(*statistics_view(found)))

    def audit(self) -> None:
        examples = self._run("--audit")
        found = audit(examples, self.selection.user, self.selection.limit)
        self._print([found], lambda found: Group(*audit_view(found)))
        if any(check["failures"] for check in found["checks"]):
            raise InputError(f"{examples.folder}: the records do not agree with the logs")

    def _run(self, option: str) -> Examples:
        if not self.examples:
            raise InputError(f"{option} needs a config, which leads to the run's logs and graphs")
        return self.examples

    def _print(self, rows: Iterable[Any], view: Callable[[Any], RenderableType]) -> None:
        for row in rows:
            if self.as_json:
                print(json.dumps(row))
            else:
                _show(view(row))


def _show(view: RenderableType) -> None:
    Console(highlight=False).print(view)


def _noting_none(records: Iterator[Any]) -> Iterator[Any]:
    if not (first := list(islice(records, 1))):
        Console(stderr=True).print("No records match.")
    return chain(first, records)
