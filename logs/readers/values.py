"""Turns stored values into texts, lists and flags. Whatever is unusable gets a reason."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import contiguous
from nextwatch.logs.readers import sql
from nextwatch.logs.readers.raw import UnreadableError

MAX_TEXT_BYTES = 65_536
MAX_LIST_ITEMS = 10_000
TRUE = ["true", "t", "yes", "y", "1"]
FALSE = ["false", "f", "no", "n", "0"]

_NULLS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"]
_GLANCE = 100
_EXACT_BELOW = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}
_ROUNDED_ID = r"^-?\d([.,]\d+[eE]\+?[1-3]\d|\d{15,}\.0)$"
_LOST_DIGITS = "{} is a float that has lost digits; export the column as text or as integers"


@dataclass(frozen=True)
class Converted:
    values: pa.Array
    faults: dict[str, pa.Array] = field(default_factory=dict)
    """For each reason to reject a row, a mask that is true where it applies."""


def to_plain(stored: pa.ChunkedArray | pa.Array) -> pa.Array:
    """One array, without dictionaries, and with one type for all text."""
    stored = contiguous(stored)
    if isinstance(stored, pa.ExtensionArray):
        stored = stored.storage
    if pa.types.is_dictionary(stored.type):
        stored = stored.dictionary_decode()
    like_text = (pa.null(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
    return stored.cast(pa.string()) if stored.type in like_text else stored


def null_where(mask: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, values) if mask.true_count else values


def first_where(mask: pa.Array, values: pa.Array) -> object:
    return values.filter(mask)[0].as_py()


def failed(before: pa.Array, after: pa.Array) -> pa.Array:
    """Where a conversion lost the value."""
    return pc.and_(before.is_valid(), after.is_null())


def trim(texts: pa.Array) -> pa.Array:
    """Without surrounding spaces, and null for NA and its like. Not for ids, where NA is one."""
    texts = pc.utf8_trim_whitespace(texts)
    return null_where(pc.is_in(pc.ascii_lower(texts), pa.array(_NULLS)), texts)


def as_text(stored: pa.Array) -> pa.Array:
    """A whole number reads the same whichever type holds it."""
    if pa.types.is_floating(stored.type):
        numbers = stored.cast(pa.float64())
        rounded = pc.greater_equal(pc.abs(numbers), _EXACT_BELOW[stored.type.bit_width])
        if rounded.true_count:
            raise UnreadableError(_LOST_DIGITS.format(first_where(rounded, numbers)))
        whole = pc.equal(pc.floor(numbers), numbers)
        integers = numbers.cast(pa.int64(), safe=False)
        texts = pc.if_else(whole, integers.cast(pa.string()), stored.cast(pa.string()))
        return null_where(pc.is_nan(numbers), texts)
    texts = stored.cast(pa.string())
    if pa.types.is_decimal(stored.type):
        return _without_zero_decimals(texts)
    return null_where(pc.equal(pc.binary_length(texts), 0), texts)


def to_texts(stored: pa.Array) -> Converted:
    texts = as_text(stored)
    # pandas writes 7.0 for 7 all through a column in which a value is missing.
    if _are_whole_floats(texts[:_GLANCE]) and _are_whole_floats(texts):
        texts = pc.utf8_slice_codeunits(texts, 0, -2)
    return Converted(texts, {"text too long": pc.greater(pc.binary_length(texts), MAX_TEXT_BYTES)})


def to_ids(stored: pa.Array) -> Converted:
    """Like texts, but refuses 1.23457E+18, which is what a spreadsheet makes of a long id."""
    if stored.type == pa.string() and _may_hold(stored, b".,"):
        rounded = pc.match_substring_regex(stored, _ROUNDED_ID)
        if rounded.true_count:
            raise UnreadableError(_LOST_DIGITS.format(first_where(rounded, stored)))
    return to_texts(stored)


def to_flags(stored: pa.Array) -> Converted:
    encoded = as_text(stored).dictionary_encode()
    words = _words(encoded.dictionary)
    is_true, is_false = pc.is_in(words, pa.array(TRUE)), pc.is_in(words, pa.array(FALSE))
    flags = pc.if_else(pc.or_(is_true, is_false), is_true, None)
    unknown = failed(words, flags).take(encoded.indices)
    return Converted(flags.take(encoded.indices), {"not true or false": unknown})


def to_lists(stored: pa.Array, separator: str | None) -> Converted:
    faults = {}
    if not pa.types.is_nested(stored.type):
        texts = as_text(stored)
        stored = _split(texts, separator)
        faults["not a list"] = failed(texts, stored)
    lists = stored.cast(pa.list_(stored.type.field(0).type))
    items = as_text(to_plain(lists.flatten()))
    lengths = pc.list_value_length(lists).fill_null(0)
    faults["list too long"] = pc.greater(lengths, MAX_LIST_ITEMS)
    # Dropping the null items moves each list's end to the count of items kept before it.
    ends = _running_total(items.is_valid()).take(_running_total(lengths))
    return Converted(pa.ListArray.from_arrays(ends, items.drop_null()), faults)


def matches(stored: pa.Array, allowed: list[bool | int | float | str]) -> pa.Array:
    """Text matches exactly. A number or flag matches however it is spelled."""
    texts = [value for value in allowed if isinstance(value, str)]
    words = [word for value in allowed if not isinstance(value, str) for word in _spellings(value)]
    distinct = stored.unique()
    found = as_text(distinct)
    accepted = pc.or_(
        pc.is_in(found, pa.array(texts, pa.string())),
        pc.is_in(_words(found), pa.array(words, pa.string())),
    )
    return pc.is_in(stored, distinct.filter(accepted))


def _spellings(value: float) -> list[str]:
    return TRUE if value == 1 else FALSE if value == 0 else [str(value).removesuffix(".0")]


def _words(texts: pa.Array) -> pa.Array:
    """One spelling for "TRUE " and "true", and one for "1", "1.0" and "1,0"."""
    return _without_zero_decimals(pc.replace_substring(pc.ascii_lower(trim(texts)), ",", "."))


def _without_zero_decimals(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2")


def _are_whole_floats(texts: pa.Array) -> bool:
    return not pc.match_substring_regex(texts, r"^-?(0|[1-9]\d{0,14})[.,]0$").false_count


def _may_hold(texts: pa.Array, characters: bytes) -> bool:
    """A look at the bytes, which spares most columns a far slower regular expression."""
    data = bytes(texts.buffers()[2] or b"")
    return any(character in data for character in characters)


def _running_total(counts: pa.Array) -> pa.Array:
    """Starts with 0, so it is one longer than `counts`."""
    return pc.cumulative_sum(pa.concat_arrays([pa.array([0], pa.int32()), counts.cast(pa.int32())]))


def _split(texts: pa.Array, separator: str | None) -> pa.Array:
    """Reads ["a", "b"], Python's ['a', 'b'], Postgres's {a,b} and a|b. Null where it is broken."""
    split = (
        f"string_split(text, {sql.literal(separator)})"
        if separator
        else "string_split_regex(text, '[|,;]')"
    )
    select = rf"""
        SELECT CASE
            WHEN text LIKE '[%]' AND json_valid(text) THEN text ->> '$[*]'
            WHEN regexp_matches(text, '^(\[[^\]]*\]|\[''.*''\]|\{{.*\}})$')
                THEN try_cast('[' || replace(text[2:-2], ''' ''', ''',''') || ']' AS VARCHAR[])
            ELSE list_transform({split}, lambda item: trim(item)) END
        FROM (SELECT trim(text) AS text FROM texts)
    """
    return to_plain(sql.query(select, texts)[0])
