"""An output's ML Metadata: what each stage made from what. It needs no TFX."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ml_metadata import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from nextwatch.bundles.output import Output
from nextwatch.errors import InputError
from nextwatch.runs import metadata_sql
from nextwatch.schemas.inputs import InputFile
from nextwatch.storage.files import copy, is_file, is_remote, to_path
from nextwatch.storage.inventory import is_unfinished, is_whole, recorded, remove_artifact
from nextwatch.storage.locks import Confirm

_INPUT_FILE = "nextwatch.InputFile"


@contextmanager
def open_metadata(output: Output, confirm: Confirm = lambda: None) -> Iterator["Metadata"]:
    """To change it, hold the output's lock and pass its `confirm`."""
    with TemporaryDirectory() as scratch:
        file = Path(scratch, output.metadata.name) if is_remote(output.folder) else output.metadata
        if file != output.metadata and is_file(output.metadata):
            copy(output.metadata, file)
        if file.exists() and not metadata_sql.is_sound(file):
            raise InputError(
                f"{output.metadata} is damaged, or is not ML Metadata. Move it away and run again. "
                "That loses only the cached stages and the lineage of earlier bundles"
            )
        yield Metadata(output, file, confirm)


@dataclass(frozen=True)
class Metadata:
    output: Output
    file: Path
    """SQLite needs a local one, so a bucket's is worked on as a copy."""
    confirm: Confirm

    @property
    def connection(self) -> Any:
        sqlite = mlmd.SqliteMetadataSourceConfig(
            filename_uri=str(self.file), connection_mode="READWRITE_OPENCREATE"
        )
        return mlmd.ConnectionConfig(sqlite=sqlite)

    @cached_property
    def store(self) -> Any:
        return MetadataStore(self.connection)

    def save(self) -> None:
        if self.file != self.output.metadata:
            self.confirm()
            copy(self.file, self.output.metadata)

    def execution(self, run_id: str, stage: str) -> Any:
        of_run = self.store.get_context_by_type_and_name("pipeline_run", run_id)
        executions = self.store.get_executions_by_context(of_run.id)
        return next(own for own in executions if self._stage_of(own.id) == stage)

    def outputs(self, execution: Any) -> dict[str, Path]:
        events = self._events(self.store.get_events_by_execution_ids([execution.id]), "OUTPUT")
        return {e.path.steps[0].key: to_path(self._artifact(e.artifact_id).uri) for e in events}

    def sweep(self, stage: str) -> None:
        """Removes the stage's artifacts that are damaged or unfinished, so that none is reused."""
        self.confirm()
        node = self.store.get_context_by_type_and_name("node", f"nextwatch.{stage}")
        changed, damaged = [], set[Path]()
        for artifact in self.store.get_artifacts_by_context(node.id) if node else ():
            if artifact.state != mlmd.Artifact.LIVE:
                continue
            folder = self.output.relocated(artifact.uri)
            if not is_whole(folder):
                artifact.state = mlmd.Artifact.DELETED
                damaged.add(folder)
            if folder in damaged or artifact.uri != str(folder):
                artifact.uri = str(folder)
                changed.append(artifact)
        if changed:
            self.store.put_artifacts(changed)
            self.save()
        for folder in recorded(self.output.artifacts / stage):
            if folder in damaged or is_unfinished(folder):
                remove_artifact(folder)

    def next_execution(self) -> int:
        """The number that TFX will give the next stage's folders."""
        _ = self.store  # It makes the tables.
        return metadata_sql.last_execution(self.file) + 1

    def keep_only(self, run_ids: Collection[str]) -> None:
        if metadata_sql.keep_only(self.file, run_ids):
            self.save()

    def record_inputs(self, execution: Any, files: Iterable[InputFile]) -> None:
        """As artifacts of their own, so that any ML Metadata tool can follow the lineage."""
        kind = self.store.put_artifact_type(mlmd.ArtifactType(name=_INPUT_FILE))
        known = {own.name: own.id for own in self.store.get_artifacts_by_type(_INPUT_FILE)}
        named = {f"{file.table} {file.checksum} {file.path}": file for file in files}
        new = [mlmd.Artifact(type_id=kind, name=n, uri=named[n].path) for n in named.keys() - known]
        known |= zip((own.name for own in new), self.store.put_artifacts(new), strict=True)
        read = {"execution_id": execution.id, "type": mlmd.Event.DECLARED_INPUT}
        self.store.put_events([mlmd.Event(artifact_id=known[name], **read) for name in named])

    def lineage(self, version: str) -> tuple[dict[str, str], list[InputFile]]:
        """The artifacts that a bundle was made from, each with its stage, and the input files."""
        pushes = [
            push.id
            for push in self.store.get_artifacts_by_type("PushedModel")
            if push.custom_properties["pushed_destination"].string_value.endswith(f"/{version}")
        ]
        waiting, made, files = sorted(pushes)[:1], dict[int, str](), set[int]()
        while waiting:
            if (artifact := waiting.pop()) not in made:
                outputs = self._events(self.store.get_events_by_artifact_ids([artifact]), "OUTPUT")
                maker = min(event.execution_id for event in outputs)  # The others were cached.
                made[artifact] = self._stage_of(maker)
                events = self.store.get_events_by_execution_ids([maker])
                waiting += [event.artifact_id for event in self._events(events, "INPUT")]
                files |= {event.artifact_id for event in self._events(events, "DECLARED_INPUT")}
        names = sorted(own.name.split(" ", 2) for own in self.store.get_artifacts_by_id(files))
        read = [InputFile(table=table, checksum=tag, path=path) for table, tag, path in names]
        artifacts = {
            str(self.output.relocated(self._artifact(own).uri)): made[own] for own in sorted(made)
        }
        return artifacts, sorted(read, key=lambda file: (file.table, file.path))

    def _stage_of(self, execution: int) -> str:
        names = (context.name for context in self.store.get_contexts_by_execution(execution))
        return next(str(name).partition(".")[2] for name in names if name.startswith("nextwatch."))

    def _artifact(self, number: int) -> Any:
        return self.store.get_artifacts_by_id([number])[0]

    @staticmethod
    def _events(events: Iterable[Any], kind: str) -> list[Any]:
        return [event for event in events if event.type == mlmd.Event.Type.Value(kind)]
