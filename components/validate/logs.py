"""The Validate stage: holds the newest data against the days before, and the last good run."""

from pathlib import Path

from pydantic import ValidationError
from tfx.types.standard_artifacts import Model

from nextwatch.bundles.bundle import read_manifest
from nextwatch.components.annotations import InputArtifact, Parameter, component
from nextwatch.components.artifacts import TimeWindow
from nextwatch.errors import BrokenBundleError, RefusedError
from nextwatch.evaluation.data.faults import ProfiledLogs, day_of, faults
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.settings import ValidateSettings
from nextwatch.schemas.summary import BundleReference, Window
from nextwatch.schemas.time import to_moment
from nextwatch.storage.files import to_path


@component
def validate_logs(
    window: InputArtifact[TimeWindow],
    live: InputArtifact[Model],
    settings: Parameter[str],
    empty_tables: Parameter[str],
) -> None:
    config, folder = ValidateSettings.model_validate_json(settings), to_path(window.uri)
    if not config.gate.enabled:
        return
    now = ProfiledLogs(config, Window.read(folder).as_of, Profile.read(folder))
    if found := list(
        faults(
            now, _last_good(BundleReference.read(to_path(live.uri)).folder), empty_tables.split()
        )
    ):
        newest = day_of(now.as_of, 0)
        if newest not in config.gate.accept:
            advice = f"If that is as it should be, run again with --set gate.accept={newest}"
            raise RefusedError(f"{'; '.join(found)}. {advice}")


def _last_good(bundle: Path | None) -> ProfiledLogs | None:
    if not bundle:
        return None
    try:
        manifest = read_manifest(bundle)
        return ProfiledLogs(manifest.config, to_moment(manifest.as_of), Profile.read(bundle))
    except (FileNotFoundError, BrokenBundleError, ValidationError):
        return None  # A damaged bundle must not stop the run that replaces it.
