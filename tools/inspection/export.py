"""Records as a Parquet file, with a column for each feature."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import contiguous, ints, offsets, take_or_null
from nextwatch.errors import InputError
from nextwatch.tools.inspection.records import Selection, in_order
from nextwatch.tools.inspection.stats import FeatureTally
from nextwatch.tools.table_files import write_tables


def export_records(selection: Selection, file: Path) -> None:
    """Reads them twice, since only the last record settles the columns."""
    tallies = defaultdict[str, FeatureTally](FeatureTally)
    for table in selection.tables():
        for name in table.column_names:
            tallies[name].add(table[name])
    schema = pa.schema(
        {name: _type(name, tallies[name], selection) for name in in_order([*tallies])}
    )
    tables = (
        pa.table([_column(own, f) for f in schema], schema=schema) for own in selection.tables()
    )
    write_tables(tables, schema, file)


def _type(name: str, tally: FeatureTally, selection: Selection) -> pa.DataType:
    types = tally.types - {pa.string()} if pa.large_binary() in tally.types else tally.types
    if len(types) > 1:
        both = " and ".join(sorted(map(str, types)))
        raise InputError(f"{selection.files[0]}: the feature {name!r} holds both {both}")
    value = next(iter(types), pa.string())
    return pa.large_list(value) if tally.longest > 1 or name in selection.list_features else value


def _column(table: pa.Table, field: pa.Field) -> pa.Array:
    if field.name not in table.column_names or pa.types.is_null(table[field.name].type):
        return pa.nulls(len(table), field.type)
    lists = contiguous(table[field.name])
    if pa.types.is_large_list(field.type):
        return lists.cast(field.type)
    lengths = ints(pc.list_value_length(lists))
    return take_or_null(lists.flatten(), offsets(lengths)[1:] * lengths - 1).cast(field.type)
