"""Arrow's CSV reader, for the usual block in which nothing is amiss.

It starts in a fraction of DuckDB's time, which decides how long many small files take.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv


def read_regular(
    block: str, delimiter: str, fields: list[str], chosen: list[str]
) -> pa.Table | None:
    """None unless each line is a row with all its fields, and quotes only enclose whole fields."""
    text, separator = block.encode(), re.escape(delimiter)
    plain_fields = rf'^(?:(?:"[^"\n]*"|[^"\n{separator}]*)[\n{separator}])*$'
    if '"' in block and not pc.match_substring_regex(text, plain_fields).as_py():
        return None
    try:
        values = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(use_threads=False, column_names=fields),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(
                column_types=dict.fromkeys(chosen, pa.string()),
                include_columns=chosen,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except ValueError:
        return None
    may_have_empty_rows = values[0].null_count or pc.any(pc.utf8_is_space(values[0])).as_py()
    return None if may_have_empty_rows else values
