"""What a window holds, in a form by which two runs' data can be compared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextwatch.arrays.columns import ints
from nextwatch.arrays.ids import id_hash, row_hashes
from nextwatch.features.log_store import LogStore
from nextwatch.logs.activity import Activity, with_users
from nextwatch.schemas.manifest import LAST_USERS


@dataclass(frozen=True)
class Contents:
    """Of one shard."""

    digest: int
    last_active: list[int]
    rows_before: Counter[str]
    strays: Counter[str]

    @classmethod
    def of(cls, store: LogStore, stored: Activity, within: Activity) -> "Contents":
        # Only the rows of videos and users with events count, since others arrive all day.
        digest = int(store.catalogue.hashes(within.events["watches"]["video"]).sum())
        # Users' numbers depend on who else is in the shard, and their hashes do not.
        users = (id_hash(within.users["user"]) >> np.uint64(11)).astype(np.int64)
        last, before, strays = np.zeros(len(users), np.int64), Counter[str](), Counter[str]()
        for name, events in within.events.items():
            digest += int(row_hashes(with_users(events, users[ints(events["user"])])).sum())
            np.maximum.at(last, ints(events["user"]), ints(events["time"]))
            strays[name] = int(np.sum(ints(stored.events[name]["time"]) >= store.as_of))
            before[name] = len(stored.events[name]) - len(events) - strays[name]
        digest += int(row_hashes(within.users.filter(last > 0)).sum())
        return cls(digest, np.sort(last[last > 0])[-LAST_USERS:].tolist(), before, strays)


def window_contents(shards: Sequence[Contents]) -> dict[str, Any]:
    """As fields of a `Window`."""
    digest = sum(own.digest for own in shards)
    times = sorted((time for own in shards for time in own.last_active), reverse=True)
    return {
        "digest": f"{digest % 2**64:016x}",
        "last_active": times[:LAST_USERS],
        "rows_before": sum((own.rows_before for own in shards), Counter[str]()),
        "strays": sum((own.strays for own in shards), Counter[str]()),
    }
