"""Forty float32 values, or a few, that compiled code treats as one number.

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

LANES, FEW_LANES = 40, 8
_CACHE_LINE = 64
# LLVM would break one vector of forty into scalars, as forty is no power of two.
_VECTOR = ir.VectorType(ir.FloatType(), FEW_LANES)
_INT32 = ir.IntType(32)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(name=f"Lanes{lanes}")
        self.lanes, self.parts = lanes, range(lanes // FEW_LANES)


def _model(manager: Any, kind: LanesType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.ArrayType(_VECTOR, len(kind.parts)))


register_model(LanesType)(_model)


def aligned_zeros(*shape: int) -> Array:
    """A float32 array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + _CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[start : start + size].reshape(shape)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: int) -> Any:
    """The address of the `index`-th run of so many values in a C-ordered float32 array."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.gep(data, [builder.mul(index, index.type(lanes))])
    return builder.bitcast(start, _VECTOR.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(kind: LanesType) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _address(context, builder, signature, arguments, kind.lanes)
        parts = [builder.load(builder.gep(start, [_INT32(p)]), align=4) for p in kind.parts]
        return cgutils.pack_array(builder, parts)

    def typed(_: Any, array: Any, index: Any) -> Any:
        return (kind(array, index), emit) if _holds_lanes(array) else None

    return intrinsic(typed)


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _address(context, builder, signature, arguments, value.lanes)
        for p in value.parts:
            part = builder.extract_value(arguments[2], p)
            builder.store(part, builder.gep(start, [_INT32(p)]), align=4)

    return (types.none(array, index, value), emit) if _holds_lanes(array) else None


def _prefetch(_: Any, array: Any, element: Any) -> Any:
    """Ask for the cache line of a C-ordered array's n-th value. Past its end, nothing happens."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        line = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [line, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data

    return types.none(array, types.intp), emit


def _splat(kind: LanesType) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INT32(0))
        part = builder.shuffle_vector(first, first, ir.VectorType(_INT32, _VECTOR.count)(None))
        return cgutils.pack_array(builder, [part] * len(kind.parts))

    def typed(_: Any, value: Any) -> Any:
        return kind(types.float32), emit

    return intrinsic(typed)


def _binary(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (cgutils.unpack_tuple(builder, side) for side in arguments)
        parts = [instruction(builder, a, b) for a, b in zip(left, right, strict=True)]
        return cgutils.pack_array(builder, parts)

    def typed(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), emit

    return intrinsic(typed)


def _define(symbol: Any, name: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))

    def choose(left: Any, right: Any) -> Any:
        alike = isinstance(left, LanesType) and left == right
        return (lambda left, right: apply(left, right)) if alike else None

    overload(symbol, strict=False)(choose)


load, load_few = _load(LanesType(LANES)), _load(LanesType(FEW_LANES))
store = intrinsic(_store)
prefetch = intrinsic(_prefetch)
splat, splat_few = _splat(LanesType(LANES)), _splat(LanesType(FEW_LANES))
# Both give their second argument where the first is NaN.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
