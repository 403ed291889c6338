"""Turns stored lists of numbers into vectors."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import floats, ints, offsets
from nextwatch.logs.readers.raw import UnreadableError
from nextwatch.logs.readers.values import Converted, trim
from nextwatch.schemas.columns import VECTOR_ITEM

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_BETWEEN = r"[\s,;|]+"
_FRACTIONS = rf"^\W*?(-?\d*[.,]\d+([eE][-+]?\d+)?{_BETWEEN}){{2}}-?\d*[.,]\d+[-+\deE.,;|\s]*\W*$"
_GLANCE = 20


def to_vectors(stored: pa.Array) -> Converted:
    """From lists, or from text such as "[0.1, -2]" and "0.1 -2". One with NaN counts as missing."""
    faults = {}
    if stored.type == pa.string():
        stored, faults["not a vector"] = _parsed(stored)
    if not _is_list(stored.type) or not _is_number(stored.type.value_type):
        raise UnreadableError(f"expected a list of numbers in each row, but it holds {stored.type}")
    lengths, items = ints(pc.list_value_length(stored)), floats(stored.flatten().cast(pa.float64()))
    owners = np.arange(len(stored)).repeat(lengths)
    sizes = np.sqrt(np.bincount(owners, items**2, len(stored)))
    is_usable = np.isfinite(sizes) & (sizes > 0)
    scaled = (items / np.where(is_usable, sizes, np.nan)[owners]).astype(VECTOR_ITEM)
    buffers = [None, *map(pa.py_buffer, (offsets(lengths) * VECTOR_ITEM.itemsize, scaled))]
    packed = pa.Array.from_buffers(pa.large_binary(), len(stored), buffers)
    return Converted(pc.if_else(is_usable, packed, None), faults)


def refuse_vectors(stored: pa.Array) -> None:
    """For a column that was given as something else."""
    glance = stored[:_GLANCE].drop_null()
    if _is_list(glance.type) and pa.types.is_floating(glance.type.value_type):
        holds_vectors = bool(np.any(floats(glance.flatten().cast(pa.float64())) % 1 > 0))
    else:
        is_text = glance.type == pa.string() and len(glance) > 0
        holds_vectors = (
            is_text and pc.match_substring_regex(glance, _FRACTIONS).true_count > len(glance) / 2
        )
    if holds_vectors:
        raise UnreadableError("it holds vectors, which only the setting videos.embedding takes")


def _parsed(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The lists, and which texts are none."""
    texts = trim(pc.utf8_trim(texts, "[]{}() \t\r\n"))
    # Beside these separators, a comma is a decimal mark.
    has_other_separator = pc.match_substring_regex(texts, "[;|]")
    texts = pc.if_else(has_other_separator, pc.replace_substring(texts, ",", "."), texts)
    item = f"({_NUMBER}|nan)"
    fits = pc.match_substring_regex(texts, f"(?i)^{item}({_BETWEEN}{item})*$")
    words = pc.split_pattern_regex(pc.if_else(fits, texts, None), _BETWEEN)
    return words.cast(pa.list_(pa.float64())), pc.invert(fits)


def _is_list(type: pa.DataType) -> bool:
    return bool(
        pa.types.is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type)
    )


def _is_number(type: pa.DataType) -> bool:
    return bool(pa.types.is_floating(type) or pa.types.is_integer(type) or pa.types.is_null(type))
