"""Short vectors of a fixed length, which kernels handle with the processor's vector instructions.

The tensor model keeps W as the product of two tables with a row of lanes for each feature. Numba
does not vectorise loops that are this short, so the operations are written for LLVM.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from clicktide_core.arrays.kernels import Array

LANES = 32

# What the lanes of a visitor and of an item hold.
KEENNESS = 0  # a visitor's readiness to click; 1 for an item
APPEAL = 1  # an item's log-odds for everyone, from its features alone; 0 for a visitor
TASTES = slice(2, 26)  # an item's have unit variance, so a visitor's are in log-odds
DOUBTS = slice(26, LANES)  # ways in which visitors differ, by how much tastes may yet follow them

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _data(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    pairs = zip(signature.args, arguments, strict=True)
    return [context.make_array(kind)(context, builder, value) for kind, value in pairs]


def _row(builder: Any, table: Any, number: Any) -> Any:
    return builder.gep(builder.bitcast(table.data, _VECTOR.as_pointer()), [number])


def _combine(_context: Any, table: Any, columns: Any, values: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, numbers, weights, target = _data(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        with cgutils.for_range(builder, numbers.nitems) as each:
            number = builder.load(builder.gep(numbers.data, [each.index]))
            row = builder.load(_row(builder, rows, builder.zext(number, ir.IntType(64))), align=4)
            weight = builder.load(builder.gep(weights.data, [each.index]))
            weight = builder.insert_element(_VECTOR(None), weight, cgutils.int32_t(0))
            first = ir.VectorType(cgutils.int32_t, LANES)(None)
            product = builder.fmul(row, builder.shuffle_vector(weight, weight, first))
            builder.store(builder.fadd(builder.load(total), product), total)
        builder.store(builder.load(total), _row(builder, target, cgutils.intp_t(0)), align=4)
        return context.get_dummy_value()

    return types.void(table, columns, values, out), generate


def _dot(_context: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = _data(context, builder, signature, arguments)
        rows = [builder.load(_row(builder, each, cgutils.intp_t(0)), align=4) for each in arrays]
        sums, size = builder.fmul(*rows), LANES
        while size := size // 2:
            picks = ir.VectorType(cgutils.int32_t, size)
            halves = [picks(list(range(at, at + size))) for at in (0, size)]
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float32(first, second), generate


def _copy(_context: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = _data(context, builder, signature, arguments)
        first, second = (_row(builder, each, cgutils.intp_t(0)) for each in arrays)
        builder.store(builder.load(first, align=4), second, align=4)
        return context.get_dummy_value()

    return types.void(source, target), generate


copy = cast(Callable[[Array, Array], None], intrinsic(_copy))
"""`target[:] = source`, for two contiguous rows of lanes."""

combine = cast(Callable[[Array, Array, Array, Array], None], intrinsic(_combine))
"""`out[:] = values @ table[columns]`, for contiguous arrays of float32 and columns of uint16."""

dot = cast(Callable[[Array, Array], float], intrinsic(_dot))
"""The inner product of two contiguous rows of lanes."""
