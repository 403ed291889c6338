"""How often an unclicked impression is scored above a clicked one."""

import numpy as np

from nextwatch.arrays.columns import Flags, Floats, Ints


def misordered_pairs(pages: Ints, scores: Floats, clicked: Flags) -> tuple[Floats, Ints]:
    """For each impression that was clicked: the unclicked ones on its page above it, and all.

    A tie counts as half, or a constant model would be perfect. Both results are [impressions],
    and zero at the unclicked. Weighing them by watch time gives the paper's weighted per-user
    loss; with one page for all, their ratio is 1 - AUC.
    """
    # NumPy orders complex numbers by real part first, which is the page here.
    keys = pages + 1j * scores.astype(np.float64)
    unclicked = np.sort(keys[~clicked])
    first = np.searchsorted(unclicked.real, pages, side="left")
    end = np.searchsorted(unclicked.real, pages, side="right")
    at_least = end - np.searchsorted(unclicked, keys, side="left")
    above = end - np.searchsorted(unclicked, keys, side="right")
    return clicked * (at_least + above) / 2, clicked * (end - first)
