"""Files with one JSON object per line."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.logs.readers import sql
from nextwatch.logs.readers.raw import RawBatch, UnreadableError, fold
from nextwatch.logs.readers.text import read_blocks

_SAMPLE_ROWS = 5_000
_MAX_SAMPLES = 300
_IS_OBJECT = "(starts_with(text, '{') AND json_valid(text))"


class JsonLines:
    def __init__(self, file: Path, encoding: str, wanted: set[str]) -> None:
        """Reads on until the `wanted` keys have appeared, as exports leave out null values."""
        self._file, self._encoding = file, encoding
        self.names: list[str] = []
        for lines in islice(self._lines(_SAMPLE_ROWS), _MAX_SAMPLES):
            keys = sql.query(f"SELECT unnest(json_keys(text)) FROM texts WHERE {_IS_OBJECT}", lines)
            self.names = list(dict.fromkeys(self.names + keys[0].unique().to_pylist()))
            if len(lines) and not self.names:
                raise UnreadableError("expected JSON Lines: one whole object on each line")
            if wanted <= set(map(fold, self.names)):
                break

    def batches(self, names: list[str], rows: int) -> Iterator[RawBatch]:
        pointers = [sql.literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names]
        values = [_as_text(f"found[{position}]") for position in range(1, len(names) + 1)]
        select = f"""
            SELECT found IS NOT NULL, {", ".join(values)} FROM (
                SELECT CASE WHEN {_IS_OBJECT} THEN json_extract(text, [{", ".join(pointers)}]) END
                AS found FROM texts)
        """
        for lines in self._lines(rows):
            is_object, *columns = sql.query(select, lines).columns
            malformed = lines.filter(pc.invert(is_object)).to_pylist()
            yield RawBatch(pa.table(columns, names).filter(is_object), malformed)

    def _lines(self, rows: int) -> Iterator[pa.Array]:
        for block in read_blocks(self._file, self._encoding, rows):
            lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([block]), "\n").flatten())
            yield lines.filter(pc.invert(pc.is_in(lines, pa.array(["", "{}"]))))


def _as_text(json: str) -> str:
    """SQL for a value as text. The number 7.0 is "7", unless it is too large to be exact."""
    return f"""CASE
        WHEN starts_with({json}, '"') THEN {json} ->> '$'
        WHEN ends_with({json}, '.0') AND length({json}) < 18 THEN left({json}, -2)
        ELSE nullif({json}::VARCHAR, 'null') END"""
