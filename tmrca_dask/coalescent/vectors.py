"""One float32 for each bin of time, as a value that kernels keep in the processor's vector registers.

Numba's own loops over so few numbers spend most of their time on starting and on memory, which makes decoding
several times slower. These functions work only inside kernels. Their arrays are float32[rows, BINS] in C
order, and rows are not checked against the bounds.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

BINS = 32

intrinsic: Any = extending.intrinsic
"""Its own annotations count the typing context as an argument of each call."""
_INDEX = ir.IntType(32)
_REGISTERS = ir.VectorType(ir.FloatType(), BINS)
_ROWS = types.Array(types.float32, 2, "C")
_PARTIAL_SUMS = 4
"""Independent sums, so that one addition need not wait for the last."""


class _Vector(types.Type):
    pass


_VECTOR = _Vector("BinVector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _REGISTERS)


def _address(context: Any, builder: Any, array: Any, row: Any) -> Any:
    data = context.make_array(_ROWS)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _REGISTERS.as_pointer()), [row])


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[row]`"""

    def code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, *arguments), align=4)

    return _VECTOR(_ROWS, types.intp), code


@intrinsic
def store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    """`array[row] = vector`"""

    def code(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, *arguments[:2]), align=4)

    return types.void(_ROWS, types.intp, _VECTOR), code


@intrinsic
def add(_: Any, one: Any, other: Any) -> Any:
    """`one + other`"""
    return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, arguments: builder.fadd(*arguments)


@intrinsic
def multiply(_: Any, one: Any, other: Any) -> Any:
    """`one * other`"""
    return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, arguments: builder.fmul(*arguments)


@intrinsic
def scale(_: Any, vector: Any, factor: Any) -> Any:
    """`vector * factor`"""

    def code(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_REGISTERS, None), arguments[1], _INDEX(0))
        return builder.fmul(arguments[0], _shuffled(builder, first, [0] * BINS))

    return _VECTOR(_VECTOR, types.float32), code


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """`vector.sum()`"""

    def code(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        (rest,) = arguments
        while half := rest.type.count // 2:
            halves = (_shuffled(builder, rest, list(range(start, start + half))) for start in (0, half))
            rest = builder.fadd(*halves)
        return builder.extract_element(rest, _INDEX(0))

    return types.float32(_VECTOR), code


@intrinsic
def product(_: Any, vector: Any, matrix: Any) -> Any:
    """`vector @ matrix`"""

    def code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        sums = []
        for row in range(BINS):
            values = builder.load(_address(context, builder, arguments[1], _INDEX(row)), align=4)
            term = builder.fmul(_shuffled(builder, arguments[0], [row] * BINS), values, flags=["contract"])
            if row < _PARTIAL_SUMS:
                sums.append(term)
            else:
                sums.append(builder.fadd(sums.pop(0), term, flags=["contract"]))
        while len(sums) > 1:
            sums.append(builder.fadd(sums.pop(0), sums.pop(0)))
        return sums[0]

    return _VECTOR(_VECTOR, _ROWS), code
