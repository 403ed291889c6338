"""Decodes a text file, and cuts it into blocks of whole lines."""

import gzip
import re
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO

from nextwatch.logs.readers.raw import UnreadableError
from nextwatch.storage.files import open_binary

MAX_LINE_CHARS = 2_000_000
_MAX_BLOCK_CHARS = 16_000_000
_CHARS_PER_ROW = 64
_TAIL_CHARS = 100_000
_GZIP_MAGIC = b"\x1f\x8b"


def starts_with(file: Path, magic: bytes) -> bool:
    with open_binary(file) as stream:
        return bool(stream.read(len(magic)) == magic)


def read_blocks(file: Path, encoding: str, rows: int, delimiter: str = "") -> Iterator[str]:
    """Blocks of very roughly `rows` lines, each of which ends in a line feed.

    With the `delimiter` of fields that may be quoted, a block does not end inside one.
    """
    size = min(rows * _CHARS_PER_ROW, _MAX_BLOCK_CHARS)
    is_gzip = starts_with(file, _GZIP_MAGIC)
    with (
        open_binary(file) as raw,
        TextIOWrapper(gzip.open(raw) if is_gzip else raw, encoding) as stream,
    ):
        while block := stream.read(size):
            block += _read_line(stream)
            if delimiter and '"' in block and _ends_in_quotes(block, delimiter):
                block += _read_past_quote(stream, delimiter)
            # Joined files have a byte-order mark at the start of each part.
            yield block.removeprefix("\ufeff").replace("\n\ufeff", "\n").removesuffix("\n") + "\n"


def _read_line(stream: TextIO) -> str:
    line = stream.readline(MAX_LINE_CHARS)
    if len(line) == MAX_LINE_CHARS:
        raise UnreadableError(f"a line has over {MAX_LINE_CHARS:,} characters")
    return line


def _ends_in_quotes(text: str, delimiter: str, starts_in_quotes: bool = False) -> bool:
    """A quote after a word, as in 55", opens no field. So only the quotes after it are counted."""
    for part in (text[-_TAIL_CHARS:].partition("\n")[2], text):
        single = part.replace('""', "")
        if closed := re.match(rf'(?s).*[^{re.escape(delimiter)}\n \\\ufeff]"', single):
            return single.count('"', closed.end()) % 2 == 1
    return (text.count('"') + starts_in_quotes) % 2 == 1


def _read_past_quote(stream: TextIO, delimiter: str) -> str:
    """The lines up to the closing quote. A stray quote has none, so the search is bounded."""
    lines, size = [], 0
    while size < MAX_LINE_CHARS and (line := _read_line(stream)):
        lines.append(line)
        size += len(line)
        if '"' in line and not _ends_in_quotes(line, delimiter, starts_in_quotes=True):
            break
    return "".join(lines)
