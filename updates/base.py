"""The bundle that an update continues."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from nextwatch.bundles.bundle import file_of, logs_table
from nextwatch.bundles.output import Output
from nextwatch.features.log_store import LogStore
from nextwatch.logs.catalogue import Catalogue
from nextwatch.logs.recent import Recent
from nextwatch.logs.seen_files import SEEN_FILE, SeenFile, read_seen
from nextwatch.schemas.config import Config
from nextwatch.schemas.manifest import LOGS_FOLDER, Manifest
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.time import to_moment
from nextwatch.updates.catalogue import published_catalogue


@dataclass(frozen=True)
class State:
    """What a bundle knows beside its run's shards."""

    recent: Recent
    catalogue: Catalogue
    as_of: int


@dataclass(frozen=True)
class Base:
    output: Output
    manifest: Manifest

    @property
    def folder(self) -> Path:
        return self.output.bundles / self.manifest.version

    @property
    def can_be_updated(self) -> bool:
        return f"{LOGS_FOLDER}/{SEEN_FILE}" in self.manifest.checksums

    @property
    def trained_until(self) -> int:
        own = self.manifest
        return to_moment(own.update.trained_until if own.update else own.as_of)

    def file(self, name: str) -> Path:
        return file_of(self.folder, self.manifest, name)

    def reading(self, given: Config) -> Config:
        """Its own settings, with the files named, spelled and guarded as in `given`."""
        tables = {}
        for name, own in self.manifest.config.tables.items():
            now = given.tables.get(name, own)
            is_alike = now.arrow_schema == own.arrow_schema
            tables[name] = now if is_alike else own.model_copy(update={"path": now.path})
        guards = {"gate": given.gate, "max_rejected": given.max_rejected}
        return self.manifest.config.model_copy(update=tables | guards)

    @cached_property
    def catalogue(self) -> Catalogue:
        return published_catalogue(self.folder, self.manifest)

    @cached_property
    def state(self) -> State:
        read = partial(logs_table, self.folder, self.manifest)
        recent = Recent.read(self.manifest.config.max_user_events, read)
        return State(recent, self.catalogue, to_moment(self.manifest.as_of))

    @cached_property
    def store(self) -> LogStore:
        """Of its run's shards."""
        logs = self.output.bundles / self.manifest.run / LOGS_FOLDER
        return LogStore(logs, self.manifest.config, self.trained_until)

    @cached_property
    def seen(self) -> dict[str, list[SeenFile]]:
        """By table."""
        files = read_seen(self.file(f"{LOGS_FOLDER}/{SEEN_FILE}"))
        tables = self.manifest.config.tables
        return {name: [own for own in files if own.table == name] for name in tables}

    @cached_property
    def profile(self) -> Profile:
        return Profile.read(self.file(Profile.file).parent)
