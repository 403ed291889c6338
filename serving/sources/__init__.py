"""Where candidates come from. Each source is one file here, and one name in this list."""

import pkgutil
from collections.abc import Iterable

from nextwatch.errors import InputError
from nextwatch.serving.sources.co_watch import CoWatch
from nextwatch.serving.sources.context import TrendingInContext
from nextwatch.serving.sources.network import NetworkSource
from nextwatch.serving.sources.new_uploads import NewUploads
from nextwatch.serving.sources.rewatch import Rewatch
from nextwatch.serving.sources.source import CountedSource, Scores, Source
from nextwatch.serving.sources.tables import ByGroup, SameForAll
from nextwatch.serving.sources.trending import Trending
from nextwatch.serving.sources.watch_log import WatchLog

COUNTED: list[type[CountedSource]] = [Rewatch, CoWatch, TrendingInContext, Trending, NewUploads]

__all__ = ["ByGroup", "CountedSource", "SameForAll", "Scores", "Source", "WatchLog"]
"""What a source of your own is made from."""


def source_names(setting: Iterable[str]) -> list[str]:
    """Those of `serving.sources`, with "all" spelled out."""
    ours = [NetworkSource.name, *(own.name for own in COUNTED)]
    return list(
        dict.fromkeys(own for name in setting for own in (ours if name == "all" else [name]))
    )


def counted_sources(setting: Iterable[str]) -> list[type[CountedSource]]:
    """All but the network. Raises `InputError` for a name that is no source."""
    found = [_counted(name) for name in source_names(setting) if name != NetworkSource.name]
    names = [NetworkSource.name, *(own.name for own in found)]
    if len(set(names)) < len(names):
        raise InputError(f"serving.sources: two have the same name, among {', '.join(names)}")
    return found


def _counted(name: str) -> type[CountedSource]:
    if ours := [own for own in COUNTED if own.name == name]:
        return ours[0]
    built_in = ", ".join(source_names(["all"]))
    known = f"expected all, {built_in}, or a module.Class whose module is on PYTHONPATH"
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"serving.sources: cannot import {name!r} ({error}); {known}") from None
    if not (isinstance(found, type) and issubclass(found, CountedSource)):
        raise InputError(f"serving.sources: {name!r} is no CountedSource; {known}")
    return found
