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


def require_videos(store: LogStore) -> None:
    if (table := store.config.videos) and table.partial is not True and not store.catalogue.videos:
        cause = "no row passes videos.where" if table.where else "the latest snapshot has no rows"
        raise InputError(f"{', '.join(table.path)}: {cause}, so no video could be offered")
    if table:
        require_one_width(table, store.catalogue)


def require_one_width(table: Videos, catalogue: Catalogue) -> None:
    if len(widths := catalogue.embedding_widths) > 1:
        raise InputError(
            f"{', '.join(table.path)}, column {table.embedding!r} (videos.embedding): its vectors "
            f"differ in length, from {widths[0]:,} to {widths[-1]:,} numbers"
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
