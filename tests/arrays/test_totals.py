import pickle

import numpy as np
import pyarrow as pa

from nextwatch.arrays.totals import summed


def test_sums_of_many_keys_are_no_larger_when_pickled_for_beam():
    table = pa.table({"video": np.arange(200_000).astype(str), "watches": np.ones(200_000)})
    sums = summed([table, table], by=["video"])
    assert set(sums["watches"].to_pylist()) == {2}
    assert len(pickle.dumps(sums)) < 1.5 * table.nbytes
