import unicodedata
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextwatch.features.search_tokens import MAX_UNIGRAMS, search_tokens


def tokens(*queries):
    return search_tokens(pa.array(queries, pa.string())).to_pylist()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Red Fox!", ["red", "fox", "red fox"]),
        ("  ＲＥＤ\n\tfox ", ["red", "fox", "red fox"]),
        ("Straße", ["strasse"]),
        ("cafe\u0301", ["café"]),
        ("हिन्दी गाने", ["हिन्दी", "गाने", "हिन्दी गाने"]),
        ("猫 mv", ["猫", "mv", "猫 mv"]),
        ("?!", []),
        (None, []),
    ],
)
def test_a_search_is_cut_into_unigrams_and_bigrams(query, expected):
    assert tokens(query) == [expected]


@pytest.mark.parametrize(
    ("query", "related", "unrelated", "shared"),
    [
        ("東京ラーメン", "東京の天気", "猫動画", "東 京"),
        ("김치찌개 만들기", "김치를 담그다", "축구", "김 치"),
        ("เพลงไทย", "ฟังเพลง", "ข่าว", "เ พ"),
    ],
)
def test_related_searches_share_tokens_in_scripts_without_spaces(query, related, unrelated, shared):
    own, near, far = map(set, tokens(query, related, unrelated))
    assert shared in own & near
    assert not own & far


def test_pasted_text_is_cut_short():
    (kept,) = tokens(" ".join(map(str, range(1_000))))
    assert len(kept) == 2 * MAX_UNIGRAMS - 1


def plain_tokens(query):
    folded = unicodedata.normalize("NFKC", query or "").casefold()
    words = "".join(f" {c} " if c in "猫の" else c if c.isalnum() else " " for c in folded).split()
    return words + [f"{first} {second}" for first, second in pairwise(words)]


@given(st.lists(st.none() | st.text("aBＣé7猫の -\n\r\0", max_size=12), max_size=6))
def test_tokens_match_a_plain_loop_and_never_span_two_searches(queries):
    assert tokens(*queries) == list(map(plain_tokens, queries))
