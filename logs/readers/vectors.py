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
    """From lists, or from text such as "[0.1, -2]" and "0.1 -2".

    Anything else counts as missing, since rejecting its row would take the video down.
    """
    stored = _parsed(stored) if stored.type == pa.string() else stored
    if not _is_list(stored.type) or not _is_number(stored.type.value_type):
        raise UnreadableError(f"expected a list of numbers in each row, but it holds {stored.type}")
    lengths, items = ints(pc.list_value_length(stored)), floats(stored.flatten().cast(pa.float64()))
    owners = np.arange(len(stored)).repeat(lengths)
    sizes = np.sqrt(np.bincount(owners, items**2, len(stored)))
    is_usable = np.isfinite(sizes) & (sizes > 0)
    scaled = (items / np.where(is_usable, sizes, np.nan)[owners]).astype(VECTOR_ITEM)
    buffers = [None, *map(pa.py_buffer, (offsets(lengths) * VECTOR_ITEM.itemsize, scaled))]
    packed = pa.Array.from_buffers(pa.large_binary(), len(stored), buffers)
    return Converted(pc.if_else(is_usable, packed, None))


def holds_vectors(stored: pa.Array) -> bool:
    glance = stored[:1_000].drop_null()[:_GLANCE]
    if _is_list(glance.type) and pa.types.is_floating(glance.type.value_type):
        return bool(np.any(floats(glance.flatten().cast(pa.float64())) % 1 > 0))
    if glance.type != pa.string():
        return False
    return bool(pc.match_substring_regex(glance, _FRACTIONS).true_count > len(glance) / 2)


def _parsed(texts: pa.Array) -> pa.Array:
    texts = trim(pc.utf8_trim(texts, "[]{}() \t\r\n"))
    # Beside these separators, a comma is a decimal mark.
    has_other_separator = pc.match_substring_regex(texts, "[;|]")
    texts = pc.if_else(has_other_separator, pc.replace_substring(texts, ",", "."), texts)
    item = f"({_NUMBER}|nan)"
    fits = pc.match_substring_regex(texts, f"(?i)^{item}({_BETWEEN}{item})*$")
    words = pc.split_pattern_regex(pc.if_else(fits, texts, None), _BETWEEN)
    if fits.false_count >= _GLANCE and not fits.true_count:
        raise UnreadableError(
            f"expected a list of numbers, but it holds {texts.drop_null()[0].as_py()[:80]!r}"
        )
    return words.cast(pa.list_(pa.float64()))


def _is_list(type: pa.DataType) -> bool:
    return bool(
        pa.types.is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type)
    )


def _is_number(type: pa.DataType) -> bool:
    return bool(pa.types.is_floating(type) or pa.types.is_integer(type) or pa.types.is_null(type))
