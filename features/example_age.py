"""Example age, which lets the candidate network tell what is popular now from what once was."""

import numpy as np

from nextwatch.arrays.columns import Floats, Ints
from nextwatch.schemas.time import DAY


def example_age(label_times: Ints, window_ends: Ints) -> Floats:
    """Days from each label to the end of the training window, and zero from then on.

    It is the age of the example, not of the video. Times are subtracted as integers, since
    float32 cannot tell two Unix times a minute apart.
    """
    return np.asarray(np.maximum(window_ends - label_times, 0) / DAY)
