"""From watch logs to a two-stage recommender.

`train` runs the pipeline on tables or a config, and `Recommender` makes lists from its bundle.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from nextwatch.errors import InputError, RefusedError

if TYPE_CHECKING:
    from nextwatch.serving.recommender import Recommender
    from nextwatch.tools.training import train

__all__ = ["InputError", "Recommender", "RefusedError", "train"]
_HOMES = {"Recommender": "nextwatch.serving.recommender", "train": "nextwatch.tools.training"}


def __getattr__(name: str) -> object:
    """Imports on first use, since TensorFlow takes seconds."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
