"""One update: from the files that have changed to a new live bundle."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Ints, ints
from nextwatch.bundles.bundle import file_of, logs_table
from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.errors import BrokenBundleError, InputError, RefusedError
from nextwatch.evaluation.data import rules
from nextwatch.evaluation.data.faults import day_of
from nextwatch.evaluation.data.profiling import profile_rows
from nextwatch.features.log_store import LogStore
from nextwatch.logs.activity import EARLIER, EVENT_TABLES, once_each
from nextwatch.logs.catalogue import CATALOGUE_FILE, Catalogue
from nextwatch.logs.forgotten import Forgotten
from nextwatch.logs.ingestion import read_users
from nextwatch.logs.readers.files import list_files
from nextwatch.logs.recent import Recent
from nextwatch.logs.seen_files import SEEN_FILE, SeenFile, described, read_seen, write_seen
from nextwatch.logs.strays import last_event
from nextwatch.schemas.config import Config
from nextwatch.schemas.manifest import LOGS_FOLDER, Manifest, Update
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.summary import TableUpdate, UpdateSummary
from nextwatch.schemas.tables import DescriptionTable
from nextwatch.schemas.time import to_datetime, to_moment
from nextwatch.serving.removed import apply_catalogue, removed_videos, write_removed
from nextwatch.storage.files import storage_errors
from nextwatch.storage.parquet import write_parquet
from nextwatch.storage.privacy import as_closed_as
from nextwatch.updates.arrivals import Arrivals
from nextwatch.updates.catalogue import checked_catalogue, published_catalogue
from nextwatch.updates.concerned import Concerned, State
from nextwatch.updates.counts import Counts


def update(config: Config, as_of: int | None = None) -> UpdateSummary:
    """What cannot be used is left for a later update, and named in the summary."""
    registry, summary = Registry(Output(config.output)), UpdateSummary()

    def draft(live: Manifest, folder: Path) -> Manifest | None:
        summary.version, summary.as_of = live.version, live.as_of
        return _Draft(config, live, folder, summary).write(as_of)

    with as_closed_as(registry.output.bundles), storage_errors(config.output):
        if made := registry.update(draft):
            summary.version, summary.as_of, summary.published = made.version, made.as_of, True
    return summary


def raise_for_what_was_left(summary: UpdateSummary) -> None:
    if left := summary.problems + summary.refusals:
        rest = "That is left for a later update. The rest is up to date."
        raise (InputError if summary.problems else RefusedError)("\n".join([*left, rest]))


def catch_up(config: Config, new: Manifest, folder: Path) -> Manifest | None:
    """Gives a run's `new` bundle what the updates of the live one have read meanwhile."""
    live = Registry(Output(config.output)).live()
    draft = _Draft(config, new, folder, summary := UpdateSummary(), overtaken=live)
    manifest = draft.write(None)
    for problem in summary.problems + summary.refusals:
        logging.warning("Left for the next update: %s", problem)
    return manifest


@dataclass(frozen=True)
class _Draft:
    given: Config
    manifest: Manifest
    """Of the bundle to continue."""
    folder: Path
    summary: UpdateSummary
    overtaken: Manifest | None = None
    """The live bundle, if that is another. The update goes no further than its data."""

    def write(self, as_of: int | None) -> Manifest | None:
        if f"{LOGS_FOLDER}/{SEEN_FILE}" not in self.manifest.checksums:
            raise self._too_old()
        before = State(
            Recent.read(
                self._config.max_user_events, partial(logs_table, self._bundle, self.manifest)
            ),
            published_catalogue(self._bundle, self.manifest),
            to_moment(self.manifest.as_of),
        )
        seen = {name: [o for o in self._seen if o.table == name] for name in self._config.tables}
        after = replace(before, catalogue=self._catalogue(before.catalogue, seen))
        after = replace(after, recent=self._with_users(before.recent, seen))
        arrivals = [self._arrivals(name, seen[name]) for name in EVENT_TABLES if name in seen]
        after = replace(after, as_of=max(before.as_of, self._end(arrivals, as_of)))
        arrived = {own.name: own.events(before.as_of, after.as_of) for own in arrivals}
        for own in arrivals:
            seen[own.name] = own.seen
            after = replace(
                after, recent=self._with_events(after.recent, own.name, *arrived[own.name])
            )
            self._tell(own, after.as_of)
        files = [own for of_table in seen.values() for own in of_table]
        if (
            after.as_of == before.as_of
            and after.catalogue is before.catalogue
            and {*files} == {*self._seen}
        ):
            return None
        write_seen(files, self.folder / LOGS_FOLDER)
        after.recent.write(self.folder / LOGS_FOLDER, since=before.recent)
        counted = ("watches", "impressions")[: 1 + self.manifest.has_ranker]
        videos = self._count(Concerned(self._store, counted, before, after, arrived))
        fields: dict[str, object] = {
            "as_of": to_datetime(after.as_of),
            "made": datetime.now(UTC),
            "removed": self._write_removed(before.catalogue, after.catalogue, videos),
            "probes": [],  # They are the run's answers, and test only the networks.
            "update": Update(trained_until=to_datetime(self._trained_until)),
        }
        return self.manifest.model_copy(update=fields)

    def _catalogue(self, published: Catalogue, seen: dict[str, list[SeenFile]]) -> Catalogue:
        with self._unless_broken():
            if files := self._changed("videos", seen):
                latest, seen["videos"] = checked_catalogue(self._config, published), files
                if not latest.videos.equals(published.videos):
                    write_parquet(latest.videos, self.folder / LOGS_FOLDER / CATALOGUE_FILE)
                return latest
            return published
        if not self.overtaken:
            return published
        taken_down = published_catalogue(
            self._registry.folder(self.overtaken), self.overtaken
        ).removed
        removed = pa.concat_arrays([published.removed, taken_down]).unique()
        return Catalogue(published.videos, removed, complete=published.complete)

    def _with_users(self, recent: Recent, seen: dict[str, list[SeenFile]]) -> Recent:
        with self._unless_broken():
            if files := self._changed("users", seen):
                users = read_users(self._config, self._forgotten)
                shrunk = rules.shrunk_table(len(users), self._profile.tables["users"].rows[0])
                if shrunk and self._config.gate.enabled:
                    raise InputError(f"users {shrunk}")
                seen["users"], self.summary.users = files, len(users)
                return recent.with_users(users)
        return recent

    def _changed(self, name: str, seen: dict[str, list[SeenFile]]) -> list[SeenFile]:
        """All the files of `users` or `videos`, unless they are those seen."""
        if not isinstance(table := self._config.tables.get(name), DescriptionTable):
            return []
        files = described(name, table, list_files(name, table))
        return [] if {*files} == {*seen[name]} else files

    def _arrivals(self, name: str, seen: list[SeenFile]) -> Arrivals:
        (own := Arrivals(name, self._config, self._forgotten)).look(seen, self._trained_until)
        self.summary.problems += sorted(own.problems)
        gate, rows = self._config.gate, own.rows
        if (
            gate.enabled
            and len(rows)
            and (day := day_of(ints(rows["time"]).max() + 1, 0)) not in gate.accept
        ):
            now = profile_rows(self._config.tables[name].wanted, rows)
            if found := [*rules.changed_columns(now, 0, self._profile.tables[name], slice(1))]:
                advice = f"If that is as it should be, add --set gate.accept={day}"
                self.summary.refusals.append(f"{name}: what is new {'; '.join(found)}. {advice}")
                own.refuse()
        return own

    def _end(self, arrivals: list[Arrivals], as_of: int | None) -> int:
        if as_of is not None:
            return as_of
        hours = [file.by_hour for own in arrivals if own.name != "searches" for file in own.seen]
        end = last_event(hours) + 1
        return min(end, to_moment(self.overtaken.as_of)) if self.overtaken else end

    def _with_events(self, recent: Recent, name: str, events: pa.Table, cleared: Ints) -> Recent:
        if (start := self._config.split.start(self._trained_until)) is None:
            return recent.with_events(name, events, cleared)
        is_earlier = ints(events["time"]) < start
        if name == "watches" and self._store.summary.has_earlier and is_earlier.any():
            plays = events.select(self._config.watches.bare.arrow_schema.names).filter(is_earlier)
            recent = recent.with_events(EARLIER, once_each([plays]), cleared[:0])
        return recent.with_events(name, events.filter(~is_earlier), cleared)

    def _count(self, concerned: Concerned) -> list[pa.Array]:
        """Returns the videos that the sources now know."""
        if not self.manifest.has_blend and not self.manifest.has_ranker:
            return []
        counts = Counts(self._bundle, self.manifest, self.folder, concerned.after.as_of)
        try:
            timelines = concerned.timelines()
        except (FileNotFoundError, pa.ArrowInvalid) as error:
            raise BrokenBundleError(f"{self._store.folder}: damaged: {error}") from None
        if self.manifest.has_ranker:
            counts.update_totals(*timelines)
        return [counts.update_sources(*timelines)] if self.manifest.has_blend else []

    def _write_removed(
        self, before: Catalogue, after: Catalogue, videos: list[pa.Array]
    ) -> str | None:
        removed = removed_videos(after, self._bundle, self.manifest, videos)
        self.summary.new_videos = int(np.sum(~before.lists(after.videos["video"])))
        self.summary.removed_videos = int(np.sum(before.offers(removed)))
        return write_removed(removed, self.folder).name if len(removed) else None

    def _tell(self, arrivals: Arrivals, as_of: int) -> None:
        times = ints(arrivals.rows["time"])
        self.summary.tables[arrivals.name] = TableUpdate(
            files=len(arrivals.new),
            rows=int(np.sum(times < as_of)),
            later=sum(int(own.spans[own.spans[:, 0] >= as_of, 2].sum()) for own in arrivals.seen),
            rejected=arrivals.rejected,
            gone=len({own.path for own in arrivals.gone} - {own.path for own in arrivals.new}),
        )

    def _too_old(self) -> InputError:
        """A takedown goes through all the same."""
        if self.given.videos:
            catalogue = checked_catalogue(
                self.given, published_catalogue(self._bundle, self.manifest)
            )
            apply_catalogue(catalogue, self._bundle, self.manifest)
        return InputError(
            f"{self._bundle} is from a release without updates, so only removed videos were "
            "taken out of it. Updates work from the next run on"
        )

    @contextmanager
    def _unless_broken(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.summary.problems.append(str(error))

    def _file(self, name: str) -> Path:
        return file_of(self._bundle, self.manifest, name)

    @cached_property
    def _config(self) -> Config:
        """The bundle's settings, with the files as they are now named and spelled."""
        ours, tables = self.manifest.config, {}
        for name, own in ours.tables.items():
            given = self.given.tables.get(name, own)
            is_alike = given.arrow_schema == own.arrow_schema
            tables[name] = given if is_alike else own.model_copy(update={"path": given.path})
        guards = {"gate": self.given.gate, "max_rejected": self.given.max_rejected}
        return ours.model_copy(update=tables | guards)

    @cached_property
    def _store(self) -> LogStore:
        logs = self._registry.output.bundles / self.manifest.run / LOGS_FOLDER
        return LogStore(logs, self.manifest.config, self._trained_until)

    @cached_property
    def _seen(self) -> list[SeenFile]:
        return read_seen(self._file(f"{LOGS_FOLDER}/{SEEN_FILE}"))

    @cached_property
    def _profile(self) -> Profile:
        return Profile.read(self._file(Profile.file).parent)

    @cached_property
    def _forgotten(self) -> Forgotten:
        return Forgotten.read(self._registry.output.forgotten)

    @property
    def _registry(self) -> Registry:
        return Registry(Output(self.given.output))

    @property
    def _bundle(self) -> Path:
        return self._registry.folder(self.manifest)

    @property
    def _trained_until(self) -> int:
        own = self.manifest
        return to_moment(own.update.trained_until if own.update else own.as_of)
