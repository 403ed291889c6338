import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from nextwatch.arrays.ids import IdIndex, id_hash, pair_hash, shard_of

ids = st.lists(st.text(max_size=20), max_size=20)


def text(values):
    return pa.array(values, pa.string())


def split_mix(value):
    value = (value + 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def plain_hash(id):
    encoded = id.encode()
    result = split_mix(len(encoded))
    for start in range(0, len(encoded), 8):
        result = split_mix(result ^ int.from_bytes(encoded[start : start + 8], "little"))
    return result


@given(ids, st.integers(0, 5))
def test_hashes_match_a_plain_loop_on_slices_and_chunks(values, cut):
    expected, whole = list(map(plain_hash, values)), text(values)
    assert id_hash(whole[cut:]).tolist() == expected[cut:]
    assert id_hash(pa.chunked_array([whole[:cut], whole[cut:]])).tolist() == expected


def test_the_hash_that_published_bundles_rely_on_is_split_mix():
    # The first output of the reference SplitMix64, seeded with 0.
    assert id_hash(text([""])).tolist() == [0xE220A8397B1DCDAF]


def test_ids_that_differ_in_padding_or_in_a_late_byte_stay_apart():
    alike = ["7", "07", "7 ", "7\0", "7\0\0", "x" * 40 + "a", "x" * 40 + "b"]
    assert len(set(id_hash(text(alike)))) == len(alike)


def test_every_pair_of_a_user_and_an_id_has_its_own_key():
    users, videos = np.divmod(np.arange(10_000), 100)
    assert len(set(pair_hash(users, text(videos.astype(str))))) == 10_000


def test_consecutive_ids_spread_evenly_over_shards():
    sizes = np.bincount(shard_of(text([str(n) for n in range(8_000)]), 8))
    assert 900 < sizes.min() <= sizes.max() < 1_100


@given(ids, ids)
def test_the_index_finds_what_a_list_finds(known, others):
    known = list(dict.fromkeys(known))
    asked = [*others, *reversed(known)]
    expected = [known.index(id) if id in known else -1 for id in asked]
    assert IdIndex(text(known)).rows(text(asked)).tolist() == expected
