"""Arrays that start on a cache line. Their rows take fewer lines, and TensorFlow need not copy."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned(values: NDArray[Any]) -> NDArray[Any]:
    """A copy, unless it is aligned already."""
    if values.flags.c_contiguous and not values.ctypes.data % CACHE_LINE:
        return values
    copy = aligned_empty(values.shape, values.dtype)
    copy[...] = values
    return copy
