"""The compiled loops over embedding rows, against plain ones."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nextwatch.models.embeddings import kernels
from nextwatch.models.embeddings.table import Table
from tests.commands import python

IDS, BAGS, SHARED, RATE = 40, 5, 3, 0.3
entries = st.lists(st.tuples(st.integers(0, IDS), st.integers(0, BAGS - 1)), max_size=60)


def described_table(width, descriptors):
    random = np.random.default_rng(0)
    table, shared = Table(IDS, width, random), Table(SHARED, width, random)
    described = random.integers(0, SHARED + 1, (IDS + 1, descriptors))
    if descriptors:
        table.describe(described, shared)
    return table, shared, described


def located(table, entries):
    ids, bags = np.array(entries, np.int32).reshape(-1, 2).T.copy()
    return table.locate(ids, bags, BAGS)


@settings(max_examples=40)
@given(entries, st.sampled_from([1, 7, 65]), st.integers(0, 3))
def test_a_bag_sums_its_known_ids_and_their_descriptors(entries, width, descriptors):
    table, shared, described = described_table(width, descriptors)
    sums, sizes = np.zeros((BAGS, width)), np.zeros(BAGS)
    for row, bag in entries:
        if row:
            sums[bag] += table.values[row] + shared.values[described[row]].sum(axis=0)
            sizes[bag] += 1
    at = located(table, entries)
    np.testing.assert_allclose(table.sums(at), sums, atol=1e-6)
    np.testing.assert_array_equal(at.sizes, sizes)


@settings(max_examples=40)
@given(entries, st.sampled_from([1, 7, 65]), st.integers(0, 3))
def test_a_row_takes_one_step_of_adagrad_on_its_summed_gradient(entries, width, descriptors):
    table, shared, described = described_table(width, descriptors)
    of_bags = np.random.default_rng(1).standard_normal((BAGS, width), np.float32)
    gradients = {table: {}, shared: {}}
    for row, bag in entries:
        for own, part in [(table, row), *((shared, other) for other in described[row])]:
            if row and part:
                gradients[own][part] = gradients[own].get(part, 0) + of_bags[bag]
    expected = {own: (own.values.copy(), own.accumulators.copy()) for own in gradients}
    for own, (values, squares) in expected.items():
        for row, gradient in gradients[own].items():
            squares[row] = kernels.DECAY * squares[row] + np.mean(gradient**2)
            values[row] -= RATE * gradient / np.sqrt(squares[row])

    table.descend(located(table, entries), of_bags, RATE)
    for own, (values, squares) in expected.items():
        np.testing.assert_allclose(own.values, values, atol=1e-5)
        np.testing.assert_allclose(own.accumulators, squares, rtol=1e-4)


@given(st.lists(st.integers(0, 2**31 - 1) | st.sampled_from([0, 1, 1 << 20, 1 << 30])))
def test_ids_are_told_apart_however_they_hash(ids):
    rows, places = kernels.distinct(np.array(ids, np.int32))
    assert rows.tolist() == list(dict.fromkeys(filter(None, ids)))
    assert [rows[place] if place >= 0 else 0 for place in places] == ids


def test_a_second_process_loads_the_kernels_from_the_cache():
    kernels.distinct(np.zeros(1, np.int32))
    script = (
        "import numpy; from nextwatch.models.embeddings.kernels import distinct;"
        "distinct(numpy.zeros(1, 'i4')); print(distinct.stats.cache_hits.total())"
    )
    assert python("-c", script).stdout.strip() == "1"
