"""An update as a pipeline of one stage, for engines that run only containers."""

from tfx.types.experimental.simple_artifacts import File

from nextwatch.components.annotations import OutputArtifact, Parameter, component
from nextwatch.schemas.config import Config
from nextwatch.storage.files import to_path
from nextwatch.updates.update import raise_for_what_was_left, update


@component
def update_bundle(summary: OutputArtifact[File], settings: Parameter[str]) -> None:
    done = update(Config.model_validate_json(settings))
    done.write(to_path(summary.uri))
    raise_for_what_was_left(done)
