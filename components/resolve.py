"""The LiveBundle and BaseBundle stages: the only ones before Publish that look at the bundles.

They are two, because a rerun finds its own bundle live, and must still find its trainers cached.
"""

from pathlib import Path

from tfx.types.standard_artifacts import Model

from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.components.annotations import InputArtifact, OutputArtifact, Parameter, component
from nextwatch.components.artifacts import TimeWindow
from nextwatch.schemas.settings import InOutput
from nextwatch.schemas.summary import BundleReference, Window
from nextwatch.storage.files import to_path


@component
def resolve_bundle(
    bundle: OutputArtifact[Model],
    settings: Parameter[str],
    window: InputArtifact[TimeWindow] = None,
) -> None:
    """The live bundle, or with a `window` the one that training on it may continue from."""
    output = Output(InOutput.model_validate_json(settings).output)
    found = resolve(output, to_path(window.uri) if window else None)
    found.write(to_path(bundle.uri))
    bundle.set_string_custom_property("version", found.folder.name if found.folder else "")


def resolve(output: Output, window: Path | None) -> BundleReference:
    registry = Registry(output)
    found = registry.base_for(Window.read(window)) if window else registry.live_run()
    if not found:
        return BundleReference()
    return BundleReference(folder=registry.folder(found), removed=None if window else found.removed)
