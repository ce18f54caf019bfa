"""Forty float32 values that compiled code treats as one number.

Left to itself, the compiler keeps the sums of a short inner loop in memory. As LLVM vectors they
stay in registers, on any kind of CPU. Every lane is computed alike, so a result
never depends on its lane. These functions exist only inside compiled code, and check no bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from labelfront_runtime.arrays import Array

LANES = 40
_CACHE_LINE = 64
# LLVM would break one vector of forty into scalars, as forty is no power of two.
_VECTOR = ir.VectorType(ir.FloatType(), 8)
_PARTS = range(LANES // 8)
_LANES = ir.ArrayType(_VECTOR, len(_PARTS))
_INT32 = ir.IntType(32)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = LanesType()
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LANES))


def aligned_zeros(*shape: int) -> Array:
    """A float32 array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + _CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[start : start + size].reshape(shape)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of the `index`-th run of LANES values in a C-ordered float32 array."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.gep(data, [builder.mul(index, index.type(LANES))])
    return builder.bitcast(start, _VECTOR.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _address(context, builder, signature, arguments)
        parts = [builder.load(builder.gep(start, [_INT32(p)]), align=4) for p in _PARTS]
        return cgutils.pack_array(builder, parts)

    return (_lanes(array, index), emit) if _holds_lanes(array) else None


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _address(context, builder, signature, arguments)
        for p in _PARTS:
            part = builder.extract_value(arguments[2], p)
            builder.store(part, builder.gep(start, [_INT32(p)]), align=4)

    return (types.none(array, index, _lanes), emit) if _holds_lanes(array) else None


def _prefetch(_: Any, array: Any, element: Any) -> Any:
    """Ask for the cache line of a C-ordered array's n-th value. Past its end, nothing happens."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        line = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [line, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data

    return types.none(array, types.intp), emit


def _splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INT32(0))
        part = builder.shuffle_vector(first, first, ir.VectorType(_INT32, _VECTOR.count)(None))
        return cgutils.pack_array(builder, [part] * len(_PARTS))

    return _lanes(types.float32), emit


def _binary(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (cgutils.unpack_tuple(builder, side) for side in arguments)
        parts = [instruction(builder, a, b) for a, b in zip(left, right, strict=True)]
        return cgutils.pack_array(builder, parts)

    def typed(_: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), emit

    return intrinsic(typed)


def _define(symbol: Any, name: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None

    overload(symbol, strict=False)(choose)


load = intrinsic(_load)
store = intrinsic(_store)
prefetch = intrinsic(_prefetch)
splat = intrinsic(_splat)
# Both give their second argument where the first is NaN.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
