"""Cuts searches into unigrams and bigrams."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import contiguous, exploded, flags, lists

# In these scripts a space, if there is one, does not mark the unit that searches share. Each
# character is a unigram, so that their bigrams are the usual character pairs.
_CHARACTER = (
    r"([\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\pM*)"
)
MAX_UNIGRAMS = 32
"""Of one search. More than that is pasted text."""


def search_tokens(queries: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A list for each query: "Red Fox!" gives "red", "fox" and "red fox"."""
    spaced = _spaced(contiguous(queries))
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(spaced))
    query_of, unigrams = exploded(pc.list_slice(words, 0, MAX_UNIGRAMS))
    present = flags(pc.not_equal(unigrams, ""))
    query_of, unigrams = query_of[present], unigrams.filter(present)

    firsts = np.flatnonzero(query_of[:-1] == query_of[1:])
    bigrams = pc.binary_join_element_wise(unigrams.take(firsts), unigrams.take(firsts + 1), " ")
    query_of = np.concatenate([query_of, query_of[firsts]])
    tokens = pa.concat_arrays([unigrams, bigrams]).take(np.argsort(query_of, kind="stable"))
    return lists(tokens, np.bincount(query_of, minlength=len(queries)))


def _spaced(queries: pa.Array) -> pa.Array:
    """Only words and spaces, in one case and width.

    Arrow's own normalisation leaves characters decomposed, so Python's does all in one call.
    """
    if not len(queries):
        return queries
    lines = pc.replace_substring(queries.fill_null(""), "\n", " ")
    text = pc.binary_join(lists(lines, np.array([len(lines)])), "\n")[0].as_py()
    text = unicodedata.normalize("NFKC", text).casefold()
    # Arrow compiles a pattern at every call, and one of Unicode's classes takes milliseconds.
    others = (own for own in set(text) - {"\n"} if unicodedata.category(own)[0] not in "LMN")
    words = pa.array([text.translate(dict.fromkeys(map(ord, others), " "))])
    words = words if text.isascii() else pc.replace_substring_regex(words, _CHARACTER, r" \1 ")
    return pc.split_pattern(words, "\n").flatten()
