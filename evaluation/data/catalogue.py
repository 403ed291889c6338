"""Stops a run whose `videos` would take down most of what people watch."""

import numpy as np

from nextwatch.errors import InputError
from nextwatch.features.log_store import LogStore
from nextwatch.logs.catalogue import Catalogue
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.tables import Videos

LISTED = "a video that is in videos"
"""The subject of that measure of the watches."""
_WATCHES_JUDGED = 100
_ODD_VECTORS = 0.02


def require_videos(store: LogStore) -> None:
    if (table := store.config.videos) and table.partial is not True and not store.catalogue.videos:
        cause = "no row passes videos.where" if table.where else "the latest snapshot has no rows"
        raise InputError(f"{', '.join(table.path)}: {cause}, so no video could be offered")
    if table:
        require_one_width(table, store.catalogue)


def require_one_width(table: Videos, catalogue: Catalogue) -> None:
    """A few vectors of another length count as missing. More mean that two models are mixed."""
    widths, usual = catalogue.embedding_widths, catalogue.embedding_width
    odd = np.flatnonzero((widths > 0) & (widths != usual))
    if len(odd) > _ODD_VECTORS * np.count_nonzero(widths):
        raise InputError(
            f"{', '.join(table.path)}, column {table.embedding!r} (videos.embedding): most vectors "
            f"have {usual:,} numbers, but {len(odd):,} do not. That of "
            f"{catalogue.videos['video'][odd[0]].as_py()!r} has {widths[odd[0]]:,}"
        )


def require_catalogue(store: LogStore, profile: Profile) -> None:
    require_videos(store)
    if not (table := store.config.videos) or table.partial is True:
        return
    files = ", ".join(table.path)
    listed = next(own for own in profile.tables["watches"].measures if own.subject == LISTED)
    days = int(np.searchsorted(np.cumsum(listed.counts), _WATCHES_JUDGED)) + 1
    found, watches = sum(listed.totals[:days]), sum(listed.counts[:days])
    if table.partial == "auto" and 2 * found < watches:
        raise InputError(
            f"{files}, column {table.id!r}: it lacks the videos of {1 - found / watches:.0%} of "
            "the latest watches, and a video that it lacks is not offered. If it lists only some "
            "videos, set videos.partial to true. If the others are gone, set it to false"
        )
