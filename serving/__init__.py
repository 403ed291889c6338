"""Recommending from a bundle. Needs neither TFX nor Beam."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextwatch.serving.recommender import Recommender
    from nextwatch.serving.rows import Recommendation

__all__ = ["Recommendation", "Recommender"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that a bundle can be checked before TensorFlow loads."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nextwatch.serving import recommender

    return getattr(recommender, name)
