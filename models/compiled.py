"""Loops compiled by Numba, for what no array library does in one pass."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import get_item_pointer
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiled at its first call and cached on disk. Other threads run meanwhile."""
    # Sums may be reordered, so that they use vector instructions. NaN still spreads.
    options: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}}
    try:
        return cast(Function, njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # Neither the package nor the home folder can be written to.
        return cast(Function, njit(error_model="numpy", **options)(function))


def _prefetch(_: Any, table: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        cell = get_item_pointer(context, builder, table, array, arguments[1:])
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cell.type, int32, int32, int32])
        llvm = builder.module.declare_intrinsic("llvm.prefetch", [cell.type], kind)
        builder.call(llvm, [cell, int32(0), int32(3), int32(1)])  # To read, to keep, data.

    return types.void(table, types.intp, types.intp), generate


prefetch: Callable[[Any, int, int], None] = intrinsic(_prefetch)
"""In a kernel, starts to load `table[row, column]` into the cache, without waiting for it."""
