"""The parts of TFX that declare a function component, without the slow import of `tfx.v1`."""

from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component

__all__ = ["BeamComponentParameter", "InputArtifact", "OutputArtifact", "Parameter", "component"]
