"""Gives freed memory back to the system."""

import ctypes
import gc

import pyarrow as pa


def release_memory() -> None:
    """Arrow and the C library each keep what was freed, and neither can use the other's."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
