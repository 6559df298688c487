"""A value of 16 float32 lanes for numba kernels: one 4 x 4 patch, or 16 neighbours in a row.

LLVM's loop vectoriser cannot see that a patch is one register. This type says so, and LLVM maps it to
whatever the processor has (AVX-512, AVX2, NEON). Lanes support ``+ - * /`` with each other and
with numbers. Arrays are flat float32, and indices are not checked.
"""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
SIDE = 4
TAG_BITS = 12
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_VECTOR, _ROW = ir.VectorType(_FLOAT, LANES), ir.VectorType(_FLOAT, SIDE)
_INTEGERS = ir.VectorType(_INDEX, LANES)

Lowered = tuple[Signature, Callable[..., ir.Value]]


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _shuffle(builder: ir.IRBuilder, left: ir.Value, right: ir.Value, order: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INDEX, len(order)), list(order)))


def _operands(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> list[ir.Value]:
    """Arrays become pointers, integers become machine words, and floats fill every lane."""
    operands = []
    for kind, value in zip(signature.args, arguments, strict=True):
        if isinstance(kind, types.Array):
            value = context.make_array(kind)(context, builder, value).data
        elif isinstance(kind, types.Integer):
            value = context.cast(builder, value, kind, types.intp)
        elif isinstance(kind, types.Float):
            value = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), value, _INDEX(0))
            value = _shuffle(builder, first, first, [0] * LANES)
        operands.append(value)
    return operands


def _lower(result: types.Type, kinds: tuple[types.Type, ...], emit: Callable[..., ir.Value]) -> Lowered:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        value = emit(builder, *_operands(context, builder, signature, arguments))
        return context.get_dummy_value() if result is types.none else value

    return result(*kinds), generate


def _at(builder: ir.IRBuilder, pointer: ir.Value, index: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.bitcast(builder.gep(pointer, [index]), kind.as_pointer())


def _rows(builder: ir.IRBuilder, pointer: ir.Value, index: ir.Value, stride: ir.Value) -> list[ir.Value]:
    starts = (builder.add(index, builder.mul(stride, stride.type(row))) for row in range(SIDE))
    return [_at(builder, pointer, start, _ROW) for start in starts]


@intrinsic
def splat(_: object, value: types.Type) -> Lowered:
    """A float in every lane."""
    return _lower(_lanes, (value,), lambda builder, value: value)


@intrinsic
def load(_: object, array: types.Type, index: types.Type) -> Lowered:
    return _lower(_lanes, (array, index), lambda b, array, i: b.load(_at(b, array, i, _VECTOR), align=4))


@intrinsic
def store(_: object, array: types.Type, index: types.Type, value: types.Type) -> Lowered:
    def emit(builder: ir.IRBuilder, array: ir.Value, index: ir.Value, value: ir.Value) -> None:
        builder.store(value, _at(builder, array, index, _VECTOR), align=4)

    return _lower(types.none, (array, index, value), emit)


@intrinsic
def load_patch(_: object, array: types.Type, corner: types.Type, stride: types.Type) -> Lowered:
    def emit(builder: ir.IRBuilder, *place: ir.Value) -> ir.Value:
        a, b, c, d = (builder.load(row, align=4) for row in _rows(builder, *place))
        halves = _shuffle(builder, a, b, range(8)), _shuffle(builder, c, d, range(8))
        return _shuffle(builder, *halves, range(LANES))

    return _lower(_lanes, (array, corner, stride), emit)


@intrinsic
def add_patch(_: object, array: types.Type, corner: types.Type, stride: types.Type, value: types.Type) -> Lowered:
    def emit(builder: ir.IRBuilder, array: ir.Value, corner: ir.Value, stride: ir.Value, value: ir.Value) -> None:
        for number, row in enumerate(_rows(builder, array, corner, stride)):
            part = _shuffle(builder, value, value, range(SIDE * number, SIDE * (number + 1)))
            builder.store(builder.fadd(builder.load(row, align=4), part), row, align=4)

    return _lower(types.none, (array, corner, stride, value), emit)


@intrinsic
def mirrored(_: object, value: types.Type) -> Lowered:
    """A patch with its columns in reverse order."""
    order = [lane ^ (SIDE - 1) for lane in range(LANES)]
    return _lower(_lanes, (value,), lambda builder, value: _shuffle(builder, value, value, order))


@intrinsic
def total(_: object, value: types.Type) -> Lowered:
    """The sum of the lanes."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        for half in 8, 4, 2, 1:
            parts = (_shuffle(builder, value, value, range(start, start + half)) for start in (0, half))
            value = builder.fadd(*parts)
        return builder.extract_element(value, _INDEX(0))

    return _lower(types.float32, (value,), emit)


@intrinsic
def exceeds(_: object, left: types.Type, right: types.Type) -> Lowered:
    """1 in the lanes where left > right, and 0 in the others."""
    one, zero = (ir.Constant(_VECTOR, [value] * LANES) for value in (1.0, 0.0))
    return _lower(_lanes, (left, right), lambda b, *pair: b.select(b.fcmp_ordered(">", *pair), one, zero))


def _integers(values: Sequence[int] | int) -> ir.Value:
    return ir.Constant(_INTEGERS, [values] * LANES if isinstance(values, int) else list(values))


def _integer_lanes(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.Constant(_INTEGERS, ir.Undefined), builder.trunc(word, _INDEX), _INDEX(0))
    return _shuffle(builder, first, first, [0] * LANES)


@intrinsic
def tagged(_: object, value: types.Type, first: types.Type) -> Lowered:
    """Sizes as keys: each is held between 2**-125 and 2**127, and its last `TAG_BITS` count up from `first`.

    Keys all differ, and have the same order as floats and as integers.
    """

    def emit(builder: ir.IRBuilder, value: ir.Value, first: ir.Value) -> ir.Value:
        bits = builder.and_(builder.bitcast(value, _INTEGERS), _integers((1 << 31) - (1 << TAG_BITS)))
        for order, bound in (">", _integers(2 << 23)), ("<", _integers(254 << 23)):
            bits = builder.select(builder.icmp_signed(order, bits, bound), bits, bound)
        tags = builder.add(_integer_lanes(builder, first), _integers(range(LANES)))
        return builder.bitcast(builder.or_(bits, tags), _VECTOR)

    return _lower(_lanes, (value, first), emit)


@intrinsic
def bits_below(_: object, array: types.Type, index: types.Type, limit: types.Type) -> Lowered:
    """One bit for each of 16 int32 from `index` on, set where it is below `limit`."""

    def emit(builder: ir.IRBuilder, array: ir.Value, index: ir.Value, limit: ir.Value) -> ir.Value:
        keys = builder.load(_at(builder, array, index, _INTEGERS), align=4)
        below = builder.icmp_signed("<", keys, _integer_lanes(builder, limit))
        return builder.zext(builder.bitcast(below, ir.IntType(LANES)), limit.type)

    return _lower(types.intp, (array, index, limit), emit)


@intrinsic
def mix_patch(_: object, value: types.Type, weights: types.Type, index: types.Type) -> Lowered:
    """A separable 4 x 4 transform. From `index`, `weights` holds 4 vectors for rows and 4 for columns."""

    def emit(builder: ir.IRBuilder, value: ir.Value, weights: ir.Value, index: ir.Value) -> ir.Value:
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fma = cgutils.get_or_insert_function(builder.module, signature, "llvm.fmuladd.v16f32")
        for axis in range(2):
            mixed = None
            for term in range(SIDE):
                start = builder.add(index, index.type(LANES * (SIDE * axis + term)))
                weight = builder.load(_at(builder, weights, start, _VECTOR), align=4)
                order = [i - i % SIDE + term if axis else i % SIDE + SIDE * term for i in range(LANES)]
                spread = _shuffle(builder, value, value, order)
                mixed = builder.call(fma, [spread, weight, mixed]) if term else builder.fmul(spread, weight)
            value = mixed
        return value

    return _lower(_lanes, (value, weights, index), emit)


def _define(symbols: tuple[Callable[..., object], ...], instruction: str) -> None:
    @intrinsic
    def apply(_: object, left: types.Type, right: types.Type) -> Lowered:
        return _lower(_lanes, (left, right), lambda b, *pair: getattr(b, instruction)(*pair, flags=["contract"]))

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba matches this signature to the lambda's
        if _lanes in (left, right) and all(k == _lanes or isinstance(k, types.Float) for k in (left, right)):
            return lambda left, right: apply(left, right)
        return None

    for symbol in symbols:
        overload(symbol)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")
