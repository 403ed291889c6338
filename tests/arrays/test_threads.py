from itertools import count, islice

from nextwatch.arrays.threads import in_threads, thread_count


def test_results_come_in_order_and_few_items_are_taken_ahead():
    items = count()
    assert list(islice(in_threads(lambda n: n * n, items), 4)) == [0, 1, 4, 9]
    assert next(items) <= 4 + thread_count()
