"""An output's ML Metadata: what each stage made from what. It needs no TFX."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ml_metadata import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from nextwatch.pipeline.inventory import is_whole, remove_artifact
from nextwatch.schemas.inputs import InputFile
from nextwatch.schemas.output import Output
from nextwatch.schemas.storage import children, copy, is_remote, place, remove_tree

_INPUT_FILE = "nextwatch.InputFile"


@contextmanager
def open_metadata(output: Output) -> Iterator["Metadata"]:
    if not is_remote(output.metadata):
        yield Metadata(output, output.metadata)
        return
    with TemporaryDirectory() as scratch:
        file = Path(scratch, output.metadata.name)
        if output.metadata.exists():
            copy(output.metadata, file)
        yield Metadata(output, file)


@dataclass(frozen=True)
class Metadata:
    output: Output
    file: Path
    """SQLite needs a local one, so a bucket's is worked on as a copy."""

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
            copy(self.file, self.output.metadata)

    def execution(self, run_id: str, stage: str) -> Any:
        of_run = self.store.get_context_by_type_and_name("pipeline_run", run_id)
        executions = self.store.get_executions_by_context(of_run.id)
        return next(own for own in executions if self._stage_of(own.id) == stage)

    def outputs(self, execution: Any) -> dict[str, Path]:
        events = self._events(self.store.get_events_by_execution_ids([execution.id]), "OUTPUT")
        return {e.path.steps[0].key: place(self._artifact(e.artifact_id).uri) for e in events}

    def live_artifacts(self, stage: str) -> dict[Path, Any]:
        """By folder. Those of an output that was moved or copied here are not ours to touch."""
        node = self.store.get_context_by_type_and_name("node", f"nextwatch.{stage}")
        return {
            place(artifact.uri): artifact
            for artifact in (self.store.get_artifacts_by_context(node.id) if node else ())
            if artifact.state == mlmd.Artifact.LIVE
            and artifact.uri.startswith(f"{self.output.artifacts / stage}/")
        }

    def sweep(self, stage: str, keep: set[Path] | None = None) -> None:
        """Removes the stage's artifacts that are damaged, unfinished, or not among `keep`."""
        live = self.live_artifacts(stage)
        whole = {f for f in live if (keep is None or f in keep) and is_whole(f)}
        if gone := [live[folder] for folder in live.keys() - whole]:
            for artifact in gone:
                artifact.state = mlmd.Artifact.DELETED
            self.store.put_artifacts(gone)
            self.save()
        remove_tree(self.output.artifacts / stage / ".system")
        for kind in children(self.output.artifacts / stage):
            for folder in children(kind) if kind.is_dir() else ():
                if folder.name.isdigit() and folder not in whole:
                    remove_artifact(folder)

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
        artifacts = {self._artifact(own).uri: made[own] for own in sorted(made)}
        return artifacts, sorted(read, key=lambda file: (file.table, file.path))

    def _stage_of(self, execution: int) -> str:
        names = (context.name for context in self.store.get_contexts_by_execution(execution))
        return next(str(name).partition(".")[2] for name in names if name.startswith("nextwatch."))

    def _artifact(self, number: int) -> Any:
        return self.store.get_artifacts_by_id([number])[0]

    @staticmethod
    def _events(events: Iterable[Any], kind: str) -> list[Any]:
        return [event for event in events if event.type == mlmd.Event.Type.Value(kind)]
