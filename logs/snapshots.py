"""Which rows of `users` and `videos` hold now."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, Hashes, Ints, contiguous, flags, ints
from nextwatch.arrays.ids import id_hash
from nextwatch.arrays.ordering import distinct_rows
from nextwatch.logs.readers.dated import snapshot_of
from nextwatch.logs.readers.reader import Parsed, read_file
from nextwatch.schemas.columns import arrow_schema
from nextwatch.schemas.tables import DescriptionTable, Table, Users


def since_full_snapshot(
    name: str, table: DescriptionTable, files: list[Path]
) -> tuple[list[Path], int]:
    """The files from each series' latest full snapshot on, and the rows of the older ones."""
    current, skipped = list[Path](), 0
    series = defaultdict[str, dict[int, list[Path]]](lambda: defaultdict(list))
    for file in files:
        start, time = snapshot_of(file)
        (current if time is None or table.partial is True else series[start][time]).append(file)
    for by_time in series.values():
        parts = [by_time[time] for time in sorted(by_time)]
        if len(parts) > 1:
            latest, rows = _latest_full((_ids(name, table, own) for own in parts), table)
            parts, skipped = parts[latest:], skipped + rows
        current += chain.from_iterable(parts)
    return current, skipped


def _latest_full(parts: Iterable[Hashes], table: DescriptionTable) -> tuple[int, int]:
    """Which of the parts it is, and how many rows come before it.

    A part is a full snapshot if it lists most of the ids known until then, follows two that were,
    or repeats a large part before it, as after a purge. Otherwise it holds changes.
    """
    known = previous = np.empty(0, np.uint64)
    latest, rows, full_in_a_row = (0, 0), 0, 0
    for place, ids in enumerate(parts):
        lists_most = 2 * np.isin(known, ids).sum() >= len(known)
        repeats = np.isin(previous, ids).sum() >= max(0.9 * len(previous), 0.1 * len(known), 10)
        if lists_most or repeats or full_in_a_row > 1 or table.partial is False:
            known, latest, full_in_a_row = (
                ids,
                (place, rows),
                (full_in_a_row if len(known) else 0) + 1,
            )
        else:
            known, full_in_a_row = np.union1d(known, ids), 0
        previous, rows = ids, rows + len(ids)
    return latest


def _ids(name: str, table: DescriptionTable, files: list[Path]) -> Hashes:
    only_ids = Users(**table.model_dump(include={*Table.model_fields, "id"} - {"where"}))
    batches = (batch for file in files for batch in read_file(name, only_ids, file))
    return np.concatenate([np.empty(0, np.uint64), *(id_hash(own.rows[0]) for own in batches)])


def versions_schema(table: DescriptionTable) -> pa.Schema:
    return pa.schema([*arrow_schema(table.read), ("passes", pa.bool_()), ("snapshot", pa.int64())])


def versions(parsed: Parsed, file: Path) -> pa.Table:
    """Every row, with whether it `passes` the table's `where` and the date of its `snapshot`."""
    rows = pa.concat_tables([parsed.rows, parsed.excluded], promote_options="default")
    rows = rows.append_column("passes", pa.array(np.arange(len(rows)) < len(parsed.rows)))
    return rows.append_column(
        "snapshot", pa.repeat(pa.scalar(snapshot_of(file)[1], pa.int64()), len(rows))
    )


@dataclass(frozen=True)
class Latest:
    rows: pa.Table
    """One for each id that is left, in order."""
    removed: pa.Array
    """The ids that fail `where`."""
    superseded: int
    conflicts: int
    """Rows that lost to another although nothing says which is newer."""

    @classmethod
    def of(cls, rows: pa.Table, table: DescriptionTable) -> "Latest":
        """`rows` are the `versions` of some ids."""
        encoded, passes = contiguous(rows[0]).dictionary_encode(), flags(rows["passes"])
        ids, count = ints(encoded.indices), len(encoded.dictionary)
        # A file without a date is neither older nor newer than any other.
        newest = flags(rows["snapshot"].is_null())
        newest = newest | _greatest(ints(rows["snapshot"]), ids, ~newest)
        if table.updated:
            undated_takedown = newest & ~passes & flags(rows["updated"].is_null())
            newest = undated_takedown | _greatest(ints(rows["updated"]), ids, newest)

        kept = np.bincount(ids[newest & passes], minlength=count) > 0
        if table.must_pass == "all":
            kept[ids[newest & ~passes]] = False
        contenders = rows.select(table.arrow_schema.names).filter(newest & passes)
        contenders = distinct_rows(contenders)
        owners = contiguous(contenders[0])
        firsts = np.unique(ints(owners.dictionary_encode().indices), return_index=True)[1]
        removed, winners = encoded.dictionary.filter(~kept), contenders.take(firsts)
        winners = winners.filter(~flags(pc.is_in(winners[0], removed)))
        return cls(
            winners, removed.sort(), int(np.sum(passes & ~newest)), len(contenders) - len(winners)
        )


def _greatest(values: Ints, groups: Ints, among: Flags) -> Flags:
    """Whether each row is one of `among` with the greatest value in its group."""
    most = np.full(groups.max(initial=0) + 1, np.iinfo(np.int64).min)
    np.maximum.at(most, groups[among], values[among])
    return np.asarray(among & (values == most[groups]))
