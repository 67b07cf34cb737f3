"""CPU instructions and LLVM hints that Numba does not expose."""

from collections.abc import Callable
from typing import Any

import numba
import numba.extending
from llvmlite import ir
from numba.core import cgutils


def declare_intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a processor instruction that kernels can call."""
    return numba.extending.intrinsic(definition)


@declare_intrinsic
def find_lowest_bit(typing_context: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of a word; 64 if it has none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero_is_undefined = context.get_constant(numba.boolean, False)
        return builder.cttz(arguments[0], zero_is_undefined)

    return numba.uint64(numba.uint64), generate


@declare_intrinsic
def count_bits(typing_context: Any, word: Any) -> Any:
    """Return how many bits of a word are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


@declare_intrinsic
def to_float_bits(typing_context: Any, number: Any) -> Any:
    """Return the 64 bits of a float."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.uint64))

    return numba.uint64(numba.float64), generate


@declare_intrinsic
def from_float_bits(typing_context: Any, word: Any) -> Any:
    """Return the float that has these 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.float64))

    return numba.float64(numba.uint64), generate


@declare_intrinsic
def select_branchless(typing_context: Any, condition: Any, first: Any, second: Any) -> Any:
    """Return `first if condition else second` without a branch instruction.

    LLVM may compile a plain conditional to a branch, which is often mispredicted.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        selected = builder.select(*arguments)
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    result_type = typing_context.unify_types(first, second)
    return result_type(numba.boolean, result_type, result_type), generate


@declare_intrinsic
def likely(typing_context: Any, condition: Any) -> Any:
    """Return `condition`, with a hint to LLVM that it is usually true."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bool_type = arguments[0].type
        function_type = ir.FunctionType(bool_type, [bool_type, bool_type])
        expect = builder.module.declare_intrinsic("llvm.expect", [bool_type], function_type)
        return builder.call(expect, [arguments[0], bool_type(1)])

    return numba.boolean(numba.boolean), generate


@declare_intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Prefetch `array[index]` into the CPU cache; `index` may be out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, [arguments[1]]), cgutils.voidptr_t)
        options = [cgutils.int32_t(n) for n in (0, 3, 1)]  # read, high locality, data
        function_type = ir.FunctionType(
            ir.VoidType(), [address.type, *[cgutils.int32_t] * 3]
        )
        fetch = cgutils.get_or_insert_function(
            builder.module, function_type, "llvm.prefetch.p0"
        )
        builder.call(fetch, [address, *options])

    return numba.void(array, numba.intp), generate


@declare_intrinsic
def copy_record(typing_context: Any, source: Any, target: Any) -> Any:
    """Copy a record with vector moves; Numba's assignment copies byte by byte."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(8), source.size)
        source_pointer, target_pointer = (
            builder.bitcast(pointer, vector_type.as_pointer()) for pointer in arguments
        )
        builder.store(builder.load(source_pointer, align=1), target_pointer, align=1)

    return numba.void(source, source), generate


@declare_intrinsic
def load_word(typing_context: Any, buffer: Any, start: Any) -> Any:
    """Return `buffer[start : start + 8]` as a little-endian unsigned integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.make_array(buffer)(context, builder, arguments[0]).data
        address = builder.gep(first, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(buffer, numba.int64), generate


@declare_intrinsic
def find_nonzero(typing_context: Any, array: Any, start: Any, selected: Any) -> Any:
    """Return a word whose bit i tells whether the int64 `array[start + i]` is nonzero.

    Only the items whose bits are set in the word `selected` are read.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.make_array(array)(context, builder, arguments[0]).data
        zeros = ir.VectorType(ir.IntType(64), 64)(None)
        operands = [
            builder.bitcast(builder.gep(first, [arguments[1]]), cgutils.voidptr_t),
            cgutils.int32_t(1),  # alignment
            builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), 64)),
            zeros,
        ]
        function_type = ir.FunctionType(zeros.type, [item.type for item in operands])
        load = cgutils.get_or_insert_function(
            builder.module, function_type, "llvm.masked.load.v64i64.p0"
        )
        is_nonzero = builder.icmp_unsigned("!=", builder.call(load, operands), zeros)
        return builder.bitcast(is_nonzero, ir.IntType(64))

    return numba.uint64(array, numba.intp, numba.uint64), generate


@declare_intrinsic
def slice_unchecked(typing_context: Any, array: Any, start: Any, size: Any) -> Any:
    """Return `array[start : start + size]`, which must lie within the array.

    A slice takes some 25 instructions to wrap and clip its limits.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, first, length = arguments
        view = context.make_array(array)(context, builder, source)
        if context.enable_boundscheck:
            for limit in first, length, builder.add(first, length):
                upper_bound = builder.add(view.nitems, first.type(1))
                cgutils.do_boundscheck(context, builder, limit, upper_bound)
        view.data = builder.gep(view.data, [first])
        view.nitems, view.shape = length, cgutils.pack_array(builder, [length])
        return view._getvalue()

    if array.ndim == 1 and array.layout == "C":
        return array(array, numba.intp, numba.intp), generate
    return None
