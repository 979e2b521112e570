"""16-lane SIMD vectors for Numba kernels.

They are LLVM's generic vectors, which it maps to the registers of the host CPU. Operators apply lane by lane, and
scalar operands are broadcast. No function checks bounds.
"""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from foldrank.classifiers.compiled.jit import kernel
from foldrank.core.array_types import Array

LANES = 16
type Vector = Any
type Pointer = Any

# Numba's target context and call signature have no public types.
type _Context = Any
type _Signature = Any
type _Values = Sequence[ir.Value]
type _Memory = types.Array | types.CPointer
type _Intrinsic = tuple[_Signature, Callable[..., ir.Value | None]]
type _Combiner = Callable[[ir.IRBuilder, bool, ir.Value, ir.Value], ir.Value]

# Callers do not pass an intrinsic's first parameter, which a type checker cannot know.
intrinsic: Any = extending.intrinsic

_INT = ir.IntType(32)
_CACHE_LINE = 64


def pad_to_lanes(count: int) -> int:
    """Round `count` up to a multiple of `LANES`."""
    return -(-count // LANES) * LANES


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Allocate an uninitialised array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, dtype=np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def allocate_aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Allocate a zeroed array that starts on a cache line."""
    array = allocate_aligned(shape, dtype)
    array.fill(0)
    return array


class _VectorType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: _Context, vector: _VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _is_float(vector: _VectorType) -> bool:
    return isinstance(vector.dtype, types.Float)


def _shuffle_lanes(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _broadcast_value(
    context: _Context, builder: ir.IRBuilder, value: ir.Value, value_type: types.Type, vector: _VectorType
) -> ir.Value:
    if isinstance(value_type, _VectorType):
        return value
    undefined = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(undefined, context.cast(builder, value, value_type, vector.dtype), _INT(0))
    return _shuffle_lanes(builder, first, undefined, [0] * LANES)


def _call_function(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
    return builder.call(function, arguments)


def _define_operator(
    function: Callable[..., object], int_opcode: str | None, float_opcode: str | None, is_comparison: bool
) -> None:
    def find_vector_type(operands: Sequence[types.Type]) -> Any:
        vectors = {operand for operand in operands if isinstance(operand, _VectorType)}
        return vectors.pop() if len(vectors) == 1 else None

    def infer_result_type(left, right):  # type: ignore[no-untyped-def]  # Numba rejects an annotated typer.
        vector = find_vector_type((left, right))
        return _VectorType(types.boolean) if is_comparison and vector else vector

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
        vector = find_vector_type(signature.args)
        pairs = zip(values, signature.args, strict=True)
        operands = [_broadcast_value(context, builder, value, value_type, vector) for value, value_type in pairs]
        if is_comparison:
            return (builder.fcmp_ordered if _is_float(vector) else builder.icmp_signed)(int_opcode, *operands)
        if _is_float(vector):
            return getattr(builder, str(float_opcode))(*operands, flags=("contract",))
        return getattr(builder, str(int_opcode))(*operands)

    type_callable(function)(lambda context: infer_result_type)
    for operands in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(function, *operands)(generate_code)


for _name, _int_opcode, _float_opcode in (
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", None, "fdiv"),
    ("and", "and_", None),
    ("or", "or_", None),
    ("lshift", "shl", None),
    ("rshift", "lshr", None),
):
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define_operator(getattr(operator, _form), _int_opcode, _float_opcode, is_comparison=False)
for _name, _symbol in (("lt", "<"), ("le", "<="), ("gt", ">"), ("eq", "=="), ("ne", "!=")):
    _define_operator(getattr(operator, _name), _symbol, _symbol, is_comparison=True)


def _get_data_pointer(context: _Context, builder: ir.IRBuilder, memory: _Memory, value: ir.Value) -> ir.Value:
    if isinstance(memory, types.CPointer):
        return value
    return context.make_array(memory)(context, builder, value).data


@intrinsic
def as_pointer(typing_context: object, array: _Memory) -> _Intrinsic:
    """Return a pointer to a contiguous `array`. Indexing it skips the test for a negative index."""
    signature = types.CPointer(array.dtype)(array)
    return signature, lambda context, builder, _, values: _get_data_pointer(context, builder, array, values[0])


@intrinsic
def offset_pointer(typing_context: object, memory: _Memory, start: types.Type) -> _Intrinsic:
    """Return a pointer to the flat index `start` of the contiguous `memory`."""
    return types.CPointer(memory.dtype)(memory, types.intp), lambda context, builder, _, values: builder.gep(
        _get_data_pointer(context, builder, memory, values[0]), [values[1]]
    )


@intrinsic
def load(typing_context: object, memory: _Memory, start: types.Type) -> _Intrinsic:
    """Load 16 elements from the flat index `start` of the contiguous `memory`."""

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
        first = builder.gep(_get_data_pointer(context, builder, memory, values[0]), [values[1]])
        vector = context.get_value_type(signature.return_type)
        return builder.load(builder.bitcast(first, vector.as_pointer()), align=4, typ=vector)

    return _VectorType(memory.dtype)(memory, types.intp), generate_code


@intrinsic
def store(typing_context: object, memory: _Memory, start: types.Type, vector: _VectorType) -> _Intrinsic:
    """Store `vector`, or a broadcast scalar, at the flat index `start` of the contiguous `memory`."""

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
        first = builder.gep(_get_data_pointer(context, builder, memory, values[0]), [values[1]])
        lanes = _broadcast_value(context, builder, values[2], vector, _VectorType(memory.dtype))
        builder.store(lanes, builder.bitcast(first, lanes.type.as_pointer()), align=4)

    return types.none(memory, types.intp, vector), generate_code


@intrinsic
def add_packed(typing_context: object, memory: _Memory, start: types.Type, numbers: types.UniTuple) -> _Intrinsic:
    """Add the float tuple `numbers` to consecutive elements from `start`, in one instruction."""

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
        terms = ir.VectorType(context.get_value_type(memory.dtype), len(numbers))(ir.Undefined)
        for lane in range(len(numbers)):
            terms = builder.insert_element(terms, builder.extract_value(values[2], lane), _INT(lane))
        first = builder.gep(_get_data_pointer(context, builder, memory, values[0]), [values[1]])
        pointer = builder.bitcast(first, terms.type.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=4, typ=terms.type), terms), pointer, align=4)

    return types.none(memory, types.intp, numbers), generate_code


@intrinsic
def gather(typing_context: object, memory: _Memory, indices: _Memory, start: types.Type) -> _Intrinsic:
    """Return `memory[indices[start : start + 16]]`."""

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
        source = _get_data_pointer(context, builder, memory, values[0])
        index_pointer = builder.gep(_get_data_pointer(context, builder, indices, values[1]), [values[2]])
        lanes = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in map(_INT, range(LANES)):
            index = context.cast(builder, builder.load(builder.gep(index_pointer, [lane])), indices.dtype, types.intp)
            lanes = builder.insert_element(lanes, builder.load(builder.gep(source, [index])), lane)
        return lanes

    return _VectorType(memory.dtype)(memory, indices, types.intp), generate_code


@intrinsic
def gather_pairs(typing_context: object, pairs: _Memory, indices: _Memory, start: types.Type) -> _Intrinsic:
    """Return both columns of `pairs[indices[start : start + 16] & 0xFFFF]`, with one load for each pair."""

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
        pair = ir.VectorType(context.get_value_type(pairs.dtype), 2)
        source = builder.bitcast(_get_data_pointer(context, builder, pairs, values[0]), pair.as_pointer())
        index_pointer = builder.gep(_get_data_pointer(context, builder, indices, values[1]), [values[2]])
        parts = []
        for lane in map(_INT, range(LANES)):
            index = builder.and_(builder.load(builder.gep(index_pointer, [lane])), _INT(0xFFFF))
            parts.append(builder.load(builder.gep(source, [index]), align=8, typ=pair))
        while len(parts) > 2:
            lanes = list(range(2 * parts[0].type.count))
            parts = [_shuffle_lanes(builder, low, high, lanes) for low, high in batched(parts, 2, strict=True)]
        columns = [_shuffle_lanes(builder, parts[0], parts[1], list(range(column, 2 * LANES, 2))) for column in (0, 1)]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(_VectorType(pairs.dtype), 2)(pairs, indices, types.intp), generate_code


@intrinsic
def splat(typing_context: object, number: types.Type) -> _Intrinsic:
    """Broadcast `number` to all lanes."""
    vector = _VectorType(types.unliteral(number))
    signature = vector(number)
    return signature, lambda context, builder, _, values: _broadcast_value(context, builder, values[0], number, vector)


@intrinsic
def get_lane_indices(typing_context: object) -> _Intrinsic:
    """Return the vector 0, 1, ..., 15."""
    return _VectorType(types.int32)(), lambda *_: ir.VectorType(_INT, LANES)(list(range(LANES)))


@intrinsic
def where(typing_context: object, mask: _VectorType, chosen: Any, other: Any) -> _Intrinsic:
    """Select lanes from `chosen` where `mask` is true, and from `other` elsewhere."""
    vector = chosen if isinstance(chosen, _VectorType) else other

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
        if_true = _broadcast_value(context, builder, values[1], chosen, vector)
        return builder.select(values[0], if_true, _broadcast_value(context, builder, values[2], other, vector))

    return vector(mask, chosen, other), generate_code


@intrinsic
def count_lanes(typing_context: object, mask: _VectorType) -> _Intrinsic:
    """Count the true lanes of `mask`."""
    return types.int64(mask), lambda _, builder, __, values: builder.zext(
        builder.ctpop(builder.bitcast(values[0], ir.IntType(LANES))), ir.IntType(64)
    )


@intrinsic
def store_selected(
    typing_context: object, memory: _Memory, start: types.Type, mask: _VectorType, vector: _VectorType
) -> _Intrinsic:
    """Store the lanes of the int32 `vector` that `mask` selects from `start`. Up to 16 elements are overwritten."""

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> None:
        target = builder.gep(_get_data_pointer(context, builder, memory, values[0]), [values[1]])
        chosen, lanes, cpu_features = values[2], values[3], context.codegen().magic_tuple()[2].split(",")
        if "+avx2" not in cpu_features or "+avx512f" in cpu_features:
            name = f"llvm.experimental.vector.compress.v{LANES}i32"
            selected = _call_function(builder, name, lanes.type, lanes, chosen, lanes.type(None))
            builder.store(selected, builder.bitcast(target, lanes.type.as_pointer()), align=4)
            return
        # AVX2 has no such instruction, and LLVM would store lane by lane. Each half is permuted by a lookup table.
        half = ir.VectorType(_INT, 8)
        orders = [half(sorted(range(8), key=lambda lane: ~bits >> lane & 1)) for bits in range(256)]
        table = context.insert_unique_const(builder.module, "lane_orders", ir.Constant.literal_array(orders))
        for first in (0, 8):
            half_mask, half_lanes = (_shuffle_lanes(builder, v, v, [*range(first, first + 8)]) for v in (chosen, lanes))
            bits = builder.zext(builder.bitcast(half_mask, ir.IntType(8)), _INT)
            order = builder.load(builder.gep(table, [_INT(0), bits]))
            selected = _call_function(builder, "llvm.x86.avx2.permd", half, half_lanes, order)
            builder.store(selected, builder.bitcast(target, half.as_pointer()), align=4)
            target = builder.gep(target, [builder.ctpop(bits)])

    return types.none(memory, types.intp, mask, vector), generate_code


def _define_conversion(dtype: types.Type, instruction: Callable[[_VectorType], str]) -> Any:
    @intrinsic
    def convert_lanes(typing_context: object, vector: _VectorType) -> _Intrinsic:
        result = _VectorType(dtype)
        return result(vector), lambda context, builder, _, values: getattr(builder, instruction(vector))(
            values[0], context.get_value_type(result)
        )

    return convert_lanes


to_float32 = _define_conversion(types.float32, lambda vector: "fptrunc" if _is_float(vector) else "sitofp")
to_float64 = _define_conversion(types.float64, lambda vector: "fpext" if _is_float(vector) else "sitofp")
float_bits = _define_conversion(types.int32, lambda vector: "bitcast")
float_from_bits = _define_conversion(types.float32, lambda vector: "bitcast")


def _define_reduction(combine: _Combiner) -> Any:
    """Define an intrinsic that reduces a vector to a scalar by applying `combine` to its halves."""

    @intrinsic
    def reduce_lanes(typing_context: object, vector: _VectorType) -> _Intrinsic:
        def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
            lanes = values[0]
            for half in (8, 4, 2, 1):
                low, high = (
                    builder.shuffle_vector(lanes, lanes, ir.VectorType(_INT, half)(list(range(index, index + half))))
                    for index in (0, half)
                )
                lanes = combine(builder, _is_float(vector), low, high)
            return builder.extract_element(lanes, _INT(0))

        return vector.dtype(vector), generate_code

    return reduce_lanes


def _make_selector(comparison: str) -> _Combiner:
    def select_lanes(builder: ir.IRBuilder, is_float: bool, low: ir.Value, high: ir.Value) -> ir.Value:
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed
        return builder.select(compare(comparison, low, high), low, high)

    return select_lanes


reduce_sum = _define_reduction(
    lambda builder, is_float, low, high: (builder.fadd if is_float else builder.add)(low, high)
)
reduce_or = _define_reduction(lambda builder, is_float, low, high: builder.or_(low, high))
reduce_max = _define_reduction(_make_selector(">"))
reduce_min = _define_reduction(_make_selector("<"))


@intrinsic
def compute_prefix_sum(typing_context: object, vector: _VectorType) -> _Intrinsic:
    """Return the cumulative sum of an integer `vector`."""

    def generate_code(context: _Context, builder: ir.IRBuilder, signature: _Signature, values: _Values) -> ir.Value:
        lanes = values[0]
        for shift in (1, 2, 4, 8):
            shifted = list(range(LANES - shift, 2 * LANES - shift))
            lanes = builder.add(lanes, _shuffle_lanes(builder, lanes.type(None), lanes, shifted))
        return lanes

    return vector(vector), generate_code


@intrinsic
def broadcast_last_lane(typing_context: object, vector: _VectorType) -> _Intrinsic:
    """Copy the last lane of `vector` to all lanes."""
    return vector(vector), lambda _, builder, __, values: _shuffle_lanes(
        builder, values[0], values[0], [LANES - 1] * LANES
    )


@intrinsic
def count_bits(typing_context: object, words: Any) -> _Intrinsic:
    """Count the set bits of an integer, or of each lane of an int32 vector."""
    name = f"llvm.ctpop.v{LANES}i32" if isinstance(words, _VectorType) else f"llvm.ctpop.i{words.bitwidth}"
    return words(words), lambda _, builder, __, values: _call_function(builder, name, values[0].type, values[0])


@kernel(inner=True)
def maximum(first: Vector, second: Vector | float) -> Vector:
    return where(first > second, first, second)


@kernel(inner=True)
def minimum(first: Vector, second: Vector | float) -> Vector:
    return where(first < second, first, second)


@kernel(inner=True)
def exp2(x: Vector) -> Vector:
    """Return 2 ** `x` in single precision, for |x| < 126."""
    # Adding 1.5 × 2²³ rounds to an integer, and leaves that integer in the low bits.
    shifted = x + 12582912.0
    t = (x - (shifted - 12582912.0)) * math.log(2)
    square = t * t
    taylor = (1 + t) + square * ((1 / 2 + t * (1 / 6)) + square * ((1 / 24 + t * (1 / 120)) + square * (1 / 720)))
    return float_from_bits(float_bits(taylor) + (float_bits(shifted) << 23))
