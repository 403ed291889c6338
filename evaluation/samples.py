"""A few users' lists, for a person to look at."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import ints
from nextwatch.evaluation.holdout import Holdout
from nextwatch.schemas.summary import SampleUser, Video
from nextwatch.serving.funnel import Funnel

_USERS = 4
_VIDEOS = 5


def sample_users(holdout: Holdout, funnel: Funnel) -> list[SampleUser]:
    """Spread from short histories to long ones, and not picked for their results."""
    at = next(holdout.first_watches(), None)
    if at is None:
        return []
    places = np.unique(np.linspace(0, len(at), _USERS + 2)[1:-1].astype(np.int64))
    at = at.take(np.argsort(at.watched.count, kind="stable")[places])
    lists = funnel.lists(at, _VIDEOS)
    watched = at.watched.last(_VIDEOS).gather(at.timelines.watches["video"])

    def described(videos: pa.Array) -> list[Video]:
        titles = at.timelines.catalogue.titles(videos).to_pylist()
        return [Video(id=v, title=t) for v, t in zip(videos.to_pylist(), titles, strict=True)]

    return [
        SampleUser(
            user=user,
            watched=described(watched[number].values),
            recommended=described(lists["video"].filter(ints(lists["moment"]) == number)),
            watched_next=described(at.rows["label"][number : number + 1])[0],
        )
        for number, user in enumerate(at.user_ids.to_pylist())
    ]
