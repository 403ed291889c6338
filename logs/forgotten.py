"""The users whose rows are never read again. The list holds no id, only hashes."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.cached import cached
from nextwatch.arrays.columns import Flags, Ints, contiguous, exploded, flags
from nextwatch.arrays.ids import id_hash
from nextwatch.errors import InputError
from nextwatch.logs.readers.reader import Parsed
from nextwatch.storage.files import flush, is_file, read_text, replace_text, storage_errors

LEFT_OUT = "(left out, since it names a forgotten user)"
_LINE = re.compile(r"[0-9a-f]{64} [0-9a-f]{6}")
_AROUND_IDS = (
    r"[^\pL\pN_]+",
    r"""[\s,;|:="'(){}\[\]]+""",
    r"""[\t\n,;|"']|, |: """,
    r"(^|, |: )[^=,]*=",
)
"""Ways to cut a text into what may be ids: from plain ones to those with any character in them."""


@dataclass(frozen=True)
class Forgotten:
    lines: frozenset[str] = frozenset()
    """Each the SHA-256 of an id, and a short hash that spares nearly all others the long one."""

    @classmethod
    def read(cls, file: Path) -> "Forgotten":
        with storage_errors(file):
            lines = read_text(file).splitlines() if is_file(file) else []
        if not all(map(_LINE.fullmatch, filter(None, lines))):
            raise InputError(f"{file} is damaged. Restore it, or forget its users again")
        return cls(frozenset(filter(None, lines)))

    def write(self, file: Path) -> None:
        replace_text(file, "".join(f"{line}\n" for line in sorted(self.lines)))
        flush(file, file.parent)

    def __len__(self) -> int:
        return len(self.lines)

    def with_ids(self, ids: pa.Array) -> "Forgotten":
        return Forgotten(self.lines.union(_lines(ids)))

    def holds(self, ids: pa.Array | pa.ChunkedArray) -> Flags:
        if not self.lines:
            return np.zeros(len(ids), np.bool_)
        likely = contiguous(ids).filter(np.isin(_short(ids), self._short_hashes))
        likely = likely.unique().drop_null()
        is_held = np.array([line in self.lines for line in _lines(likely)], np.bool_)
        return flags(pc.is_in(ids, likely.filter(is_held)))

    def left_out_of(self, texts: pa.Array | pa.ChunkedArray) -> pa.Array:
        """With `LEFT_OUT` in place of each that names one of them."""
        names_one = np.zeros(len(texts), np.bool_)
        for pattern in _AROUND_IDS if self.lines else ():
            rows, words = exploded(pc.split_pattern_regex(texts, pattern))
            names_one[rows[self.holds(words)]] = True
        return pc.if_else(names_one, LEFT_OUT, contiguous(texts))

    def without(self, parsed: Parsed) -> Parsed:
        """Their rows count as filtered."""
        if not self.lines:
            return parsed
        theirs, theirs_rejected = self.holds(parsed.rows["user"]), self.holds(parsed.rejected_ids)
        # A line that could not be split into columns may be anyone's.
        texts = parsed.rejected["row"]
        texts = pc.if_else(parsed.rejected_ids.is_null(), self.left_out_of(texts), texts)
        return replace(
            parsed,
            rows=parsed.rows.filter(~theirs),
            rejected=parsed.rejected.drop(["row"])
            .append_column("row", texts)
            .filter(~theirs_rejected),
            rejected_ids=parsed.rejected_ids.filter(~theirs_rejected),
            filtered=parsed.filtered + int(theirs.sum() + theirs_rejected.sum()),
        )

    @cached
    def _short_hashes(self) -> Ints:
        return np.array([int(line[-6:], 16) for line in self.lines])


NOBODY = Forgotten()


def _short(ids: pa.Array | pa.ChunkedArray) -> Ints:
    return (id_hash(ids) >> np.uint64(40)).astype(np.int64)


def _lines(ids: pa.Array) -> Iterable[str]:
    for own, short in zip(ids.to_pylist(), _short(ids), strict=True):
        yield f"{hashlib.sha256(own.encode()).hexdigest()} {short:06x}"
