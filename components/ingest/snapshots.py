"""Which rows of `users` and `videos` hold now."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.components.ingest.dated import date_in
from nextwatch.components.ingest.reader import Parsed, read_file
from nextwatch.features.arrays import Flags, Hashes, Ints, contiguous, flags, ints
from nextwatch.features.ids import id_hash
from nextwatch.features.ordering import distinct_rows
from nextwatch.schemas.columns import arrow_schema
from nextwatch.schemas.tables import DescriptionTable, Table, Users


def since_full_snapshot(
    name: str, table: DescriptionTable, files: list[Path]
) -> tuple[list[Path], int]:
    """The files from the latest full snapshot on, and how many rows the older ones have.

    The files of one date are a full snapshot if they list most of the ids known until then, or
    follow two that were. Otherwise they are changes.
    """
    dates = {file: date_in(file) for file in files}
    days = sorted({date for date in dates.values() if date is not None})
    if len(days) < 2 or table.partial is True:
        return files, 0
    known, rows = np.empty(0, np.uint64), Counter[int]()
    latest, full_in_a_row = days[0], 0
    for day in days:
        ids = _ids(name, table, [file for file in files if dates[file] == day])
        rows[day], lists_most = len(ids), 2 * np.isin(known, ids).sum() >= len(known)
        if lists_most or full_in_a_row > 1 or table.partial is False:
            known, latest, full_in_a_row = ids, day, full_in_a_row + 1
        else:
            known, full_in_a_row = np.union1d(known, ids), 0
    current = [file for file, date in dates.items() if date is None or date >= latest]
    return current, sum(count for day, count in rows.items() if day < latest)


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
        "snapshot", pa.repeat(pa.scalar(date_in(file), pa.int64()), len(rows))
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
            newest = _greatest(ints(rows["updated"]), ids, newest)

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
