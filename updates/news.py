"""Reads what is new to a bundle, table by table. A table that is broken holds up no other."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Ints, ints
from nextwatch.errors import InputError
from nextwatch.evaluation.data.rules import shrunk_table
from nextwatch.logs.activity import EARLIER, EVENT_TABLES, once_each
from nextwatch.logs.catalogue import Catalogue
from nextwatch.logs.forgotten import Forgotten
from nextwatch.logs.ingestion import read_users
from nextwatch.logs.readers.files import list_files
from nextwatch.logs.seen_files import described
from nextwatch.logs.strays import last_event
from nextwatch.schemas.config import Config
from nextwatch.schemas.tables import DescriptionTable
from nextwatch.schemas.update_summary import UpdateSummary
from nextwatch.updates.arrivals import Arrivals
from nextwatch.updates.base import Base
from nextwatch.updates.catalogue import checked_catalogue


class News:
    def __init__(self, base: Base, given: Config, summary: UpdateSummary) -> None:
        self._base, self._config, self._summary = base, base.reading(given), summary
        self._forgotten = Forgotten.read(base.output.forgotten)
        self.state, self.seen = base.state, dict(base.seen)
        self.arrived: dict[str, tuple[pa.Table, Ints]] = {}
        """By table, the events that were read and the hours that were cleared."""

    @property
    def is_empty(self) -> bool:
        before, now = self._base.state, self.state
        has_same_files = all({*own} == {*self.seen[name]} for name, own in self._base.seen.items())
        return has_same_files and now.as_of == before.as_of and now.catalogue is before.catalogue

    def read_catalogue(self, overtaken: Base | None = None) -> None:
        """If that fails, what another bundle has taken down stays down."""

        def read() -> None:
            latest = checked_catalogue(self._config, self.state.catalogue)
            self.state = replace(self.state, catalogue=latest)

        if not self._read_if_changed("videos", read) and overtaken:
            own = self.state.catalogue
            removed = pa.concat_arrays([own.removed, overtaken.catalogue.removed]).unique()
            kept = Catalogue(own.videos, removed, complete=own.complete)
            self.state = replace(self.state, catalogue=kept)

    def read_users(self) -> None:
        def read() -> None:
            users = read_users(self._config, self._forgotten)
            shrunk = shrunk_table(len(users), self._base.profile.tables["users"].rows[0])
            if shrunk and self._config.gate.enabled:
                raise InputError(f"users {shrunk}")
            self.state = replace(self.state, recent=self.state.recent.with_users(users))
            self._summary.users = len(users)

        self._read_if_changed("users", read)

    def read_events(self, end_for: Callable[[int], int]) -> None:
        """`end_for` chooses where the data ends, given the moment just after its last event."""
        tables = [
            Arrivals(n, self._config, self._forgotten) for n in EVENT_TABLES if n in self.seen
        ]
        for own in tables:
            own.look(self.seen[own.name], self._base.trained_until)
            self._summary.problems += sorted(own.problems)
            self._summary.refusals += own.hold_against(self._base.profile.tables[own.name])
        hours = [file.by_hour for own in tables if own.name != "searches" for file in own.seen]
        since = self.state.as_of
        until = max(since, end_for(last_event(hours) + 1))
        for own in tables:
            events, cleared, self._summary.tables[own.name] = own.events(since, until)
            self.arrived[own.name], self.seen[own.name] = (events, cleared), own.seen
            self._keep(own.name, events, cleared)
        self.state = replace(self.state, as_of=until)

    def _read_if_changed(self, name: str, read: Callable[[], None]) -> bool:
        """Returns whether the table is sound."""
        if isinstance(table := self._config.tables.get(name), DescriptionTable):
            try:
                files = described(name, table, list_files(name, table))
                if {*files} != {*self.seen[name]}:
                    read()
                    self.seen[name] = files
            except InputError as error:
                self._summary.problems.append(str(error))
                return False
        return True

    def _keep(self, name: str, events: pa.Table, cleared: Ints) -> None:
        """Of the watches before the window, only who watched what."""
        recent, start = self.state.recent, self._config.split.start(self._base.trained_until)
        is_earlier = ints(events["time"]) < (np.iinfo(np.int64).min if start is None else start)
        if name == "watches" and is_earlier.any() and self._base.store.summary.has_earlier:
            plays = events.select(self._config.watches.bare.arrow_schema.names).filter(is_earlier)
            recent = recent.with_events(EARLIER, once_each([plays]), cleared[:0])
        recent = recent.with_events(name, events.filter(~is_earlier), cleared)
        self.state = replace(self.state, recent=recent)
