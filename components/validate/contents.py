"""What a window holds, in a form by which two runs' data can be compared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from nextwatch.features.activity import Activity, with_users
from nextwatch.features.arrays import ints
from nextwatch.features.ids import content_hash, id_hash
from nextwatch.features.store import Store
from nextwatch.schemas.manifest import LAST_USERS


@dataclass(frozen=True)
class Contents:
    """Of one shard."""

    digest: int
    last_active: list[int]
    rows_before: Counter[str]
    strays: Counter[str]

    @classmethod
    def of(cls, store: Store, stored: Activity, within: Activity) -> "Contents":
        digest = content_hash(within.users.filter(within.has_attributes))
        # Users' numbers depend on who else is in the shard, and their hashes do not.
        users = (id_hash(within.users["user"]) >> np.uint64(11)).astype(np.int64)
        last, before, strays = np.zeros(len(users), np.int64), Counter[str](), Counter[str]()
        for name, events in within.events.items():
            digest += content_hash(with_users(events, users[ints(events["user"])]))
            np.maximum.at(last, ints(events["user"]), ints(events["time"]))
            strays[name] = int(np.sum(ints(stored.events[name]["time"]) >= store.as_of))
            before[name] = len(stored.events[name]) - len(events) - strays[name]
        return cls(digest, np.sort(last[last > 0])[-LAST_USERS:].tolist(), before, strays)


def window_contents(store: Store, shards: Sequence[Contents]) -> dict[str, Any]:
    """As fields of a `Window`."""
    catalogue = (store.catalogue.videos, pa.table({"removed": store.catalogue.removed}))
    digest = sum(own.digest for own in shards) + sum(map(content_hash, catalogue))
    times = sorted((time for own in shards for time in own.last_active), reverse=True)
    return {
        "digest": f"{digest % 2**64:016x}",
        "last_active": times[:LAST_USERS],
        "rows_before": sum((own.rows_before for own in shards), Counter[str]()),
        "strays": sum((own.strays for own in shards), Counter[str]()),
    }
