"""What a table's files say that a bundle does not know.

Events that are read again change nothing, since duplicates count once. But a file that has changed
or gone may take events with it. So the hours in which it had any are read anew, from all the files
that have events in them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Ints, ints
from nextwatch.arrays.threads import in_threads
from nextwatch.errors import InputError
from nextwatch.evaluation.data.profiling import profile_rows
from nextwatch.evaluation.data.rules import FEWEST_ROWS, SHRUNK_TABLE, changed_columns
from nextwatch.logs.forgotten import Forgotten
from nextwatch.logs.readers.dated import around_window
from nextwatch.logs.readers.files import list_files
from nextwatch.logs.readers.reader import check_file
from nextwatch.logs.recent import in_hours
from nextwatch.logs.seen_files import SeenFile
from nextwatch.logs.tally import Tally, counted_batches, refuse_many_rejected, table_summary
from nextwatch.schemas.config import Config
from nextwatch.schemas.profile import TableProfile
from nextwatch.schemas.time import to_datetime
from nextwatch.schemas.update_summary import TableUpdate


@dataclass
class Arrivals:
    name: str
    config: Config
    forgotten: Forgotten
    known: dict[Path, SeenFile] = field(default_factory=dict)
    """The files whose contents have been read before."""
    new: list[SeenFile] = field(default_factory=list)
    parts: list[pa.Table] = field(default_factory=list)
    """The rows of the `new` files."""
    gone: list[SeenFile] = field(default_factory=list)
    """Whose contents are in no file any more."""
    undecided: list[SeenFile] = field(default_factory=list)
    """The same, while some file cannot be used. Their events stay, since it may be theirs."""
    rejected: int = 0
    problems: list[str] = field(default_factory=list)

    @property
    def seen(self) -> list[SeenFile]:
        return [*self.known.values(), *self.new, *self.undecided]

    @property
    def rows(self) -> pa.Table:
        return pa.concat_tables([self._schema.empty_table(), *self.parts])

    def look(self, seen: Sequence[SeenFile], trained_until: int) -> None:
        """Reads the files that are not among those `seen`."""
        stamped, read = {(own.path, own.stamp): own for own in seen}, {o.contents: o for o in seen}

        def look_at(file: Path) -> None:
            try:
                own = SeenFile.glanced(self.name, file)
                own = stamped.get((own.path, own.stamp)) or own.digested(file)
                if own.contents in read:
                    self.known[file] = replace(own, spans=read[own.contents].spans)
                else:
                    self._take(file)
            except InputError as error:
                self.problems.append(str(error))

        try:
            list(in_threads(look_at, self._files(seen, trained_until)))
        except InputError as error:
            self.problems.append(str(error))
        present = {own.contents for own in self.known.values()}
        self.gone = [own for own in read.values() if own.contents not in present]
        before, left = _rows(seen), _rows(self.seen)
        if not self.problems and before >= FEWEST_ROWS and left < SHRUNK_TABLE * before:
            self.problems.append(
                f"{self.name}: its files now hold {left:,} rows, and held {before:,}. "
                "If that is right, the next run will drop the others"
            )
        if self.problems:
            self.gone, self.undecided = [], self.gone

    def hold_against(self, usual: TableProfile) -> list[str]:
        """If the new rows look broken, leaves them all for a later update, and says why."""
        gate, rows = self.config.gate, self.rows
        if not gate.enabled or not len(rows):
            return []
        day = to_datetime(int(np.median(ints(rows["time"])))).date()
        now = profile_rows(self.config.tables[self.name].wanted, rows)
        if day in gate.accept or not (found := [*changed_columns(now, 0, usual, slice(1))]):
            return []
        self.new, self.parts, self.gone, self.undecided = [], [], [], self.gone + self.undecided
        advice = f"If that is as it should be, add --set gate.accept={day}"
        return [f"{self.name}: what is new {'; '.join(found)}\n{advice}"]

    def events(self, since: int, until: int) -> tuple[pa.Table, Ints, TableUpdate]:
        """Those before `until` that a bundle which ends at `since` lacks, and its void hours."""
        cleared = np.unique(np.concatenate([np.empty(0, np.int64), *(o.hours for o in self.gone)]))

        def is_needed(own: SeenFile) -> bool:
            is_due = (own.spans[:, 1] >= since) & (own.spans[:, 0] < until) & (since < until)
            return bool(is_due.any() or np.isin(own.hours, cleared).any())

        def needed_of(file: Path) -> pa.Table:
            rows = self._read(file, Tally(self.name))
            return rows.filter((ints(rows["time"]) >= since) | in_hours(rows, cleared))

        again = [file for file, own in self.known.items() if is_needed(own)]
        events = pa.concat_tables([self.rows, *in_threads(needed_of, again)])
        is_due, unread = ints(events["time"]) < until, self.known.keys() - set(again)
        spans = [self.known[file].spans for file in unread]
        summary = TableUpdate(
            files=len(self.new) + len(again),
            rows=int(is_due.sum()),
            later=int(np.sum(~is_due) + sum(own[own[:, 0] >= until, 2].sum() for own in spans)),
            rejected=self.rejected,
            gone=len({own.path for own in self.gone} - {own.path for own in self.new}),
        )
        return events.filter(is_due), cleared, summary

    @property
    def _schema(self) -> pa.Schema:
        return self.config.tables[self.name].arrow_schema

    def _files(self, seen: Sequence[SeenFile], trained_until: int) -> list[Path]:
        """Without those from before the window that the run did not need either."""
        files, length = (
            list_files(self.name, self.config.tables[self.name]),
            self.config.split.window_length,
        )
        if not length or (self.name == "watches" and self.config.serving.rewatch is not True):
            return files
        older, paths = set(around_window(files, length, trained_until)[0]), {o.path for o in seen}
        return [file for file in files if file not in older or SeenFile.path_of(file) in paths]

    def _take(self, file: Path) -> None:
        check_file(self.name, self.config.tables[self.name], file)
        rows = self._read(file, tally := Tally(self.name))
        if tally.reasons.total() >= FEWEST_ROWS or not tally.read:
            refuse_many_rejected({self.name: table_summary([tally], None)}, self.config)
        self.new += tally.files
        self.parts.append(rows)
        self.rejected += tally.reasons.total()

    def _read(self, file: Path, tally: Tally) -> pa.Table:
        batches = counted_batches(self.name, self.config, file, self.forgotten, tally)
        return pa.concat_tables([self._schema.empty_table(), *(own.rows for own in batches)])


def _rows(files: Iterable[SeenFile]) -> int:
    return sum(own.rows for own in files)
