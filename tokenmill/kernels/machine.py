"""Instructions that Numba lacks, as portable LLVM IR. Only kernels can call them.

Loads and stores are unaligned and little-endian. `NUMBA_BOUNDSCHECK=1` checks their last element.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

BLOCK_BYTES = 64
"""How many bytes `bytes_between` compares at once."""
COPY_ITEMS = 8
"""How many elements `copy_items` moves at once."""
LANES = 16
"""How many numbers `highest` compares at once."""

signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
"""As an index, an unsigned number spares Numba's test for a negative one."""

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, span: int) -> Any:
    """The address of `array[index]`, from which `span` elements are about to be used."""
    view = context.make_array(array_type)(context, builder, array)
    if span and context.enable_boundscheck:
        last = builder.add(index, index.type(span - 1))
        cgutils.do_boundscheck(context, builder, last, view.nitems)
    return builder.gep(view.data, [index])


def _load(builder: Any, address: Any, value_type: Any) -> Any:
    return builder.load(builder.bitcast(address, value_type.as_pointer()), align=1)


@intrinsic
def load_eight(_: Any, data: Any, index: Any) -> Any:
    """`data[index : index + 8]` as one uint64."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _load(builder, _address(context, builder, data, values[0], values[1], 8), _I64)

    return types.uint64(data, types.int64), generate


@intrinsic
def bytes_between(_: Any, data: Any, index: Any, low: Any, high: Any) -> Any:
    """A uint64 whose bit n says whether `low <= data[index + n] <= high`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = ir.VectorType(_I8, BLOCK_BYTES)

        def repeat(byte: Any) -> Any:
            first = builder.insert_element(vector(None), byte, _I32(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_I32, BLOCK_BYTES)(None))

        array, start, lowest, highest = values
        block = _load(builder, _address(context, builder, data, array, start, BLOCK_BYTES), vector)
        above = builder.sub(block, repeat(lowest))
        inside = builder.icmp_unsigned("<=", above, repeat(builder.sub(highest, lowest)))
        return builder.bitcast(inside, _I64)

    return types.uint64(data, types.int64, types.uint8, types.uint8), generate


@intrinsic
def copy_items(_: Any, target: Any, target_index: Any, source: Any, source_index: Any) -> Any:
    """Copy `COPY_ITEMS` elements between arrays of one type, with one load and one store."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        vector = ir.VectorType(context.get_data_type(source.dtype), COPY_ITEMS)
        to = _address(context, builder, target, values[0], values[1], COPY_ITEMS)
        origin = _address(context, builder, source, values[2], values[3], COPY_ITEMS)
        items = _load(builder, origin, vector)
        builder.store(items, builder.bitcast(to, vector.as_pointer()), align=1)

    return types.void(target, types.int64, source, types.int64), generate


@intrinsic
def highest(_: Any, numbers: Any, index: Any) -> Any:
    """The highest of `LANES` int64s, from `numbers[index]` on."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = ir.VectorType(_I64, LANES)
        name, signature = f"llvm.vector.reduce.smax.v{LANES}i64", ir.FunctionType(_I64, [vector])
        address = _address(context, builder, numbers, values[0], values[1], LANES)
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(function, [_load(builder, address, vector)])

    return types.int64(numbers, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointer = _I8.as_pointer()
        signature = ir.FunctionType(ir.VoidType(), [pointer, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        address = builder.bitcast(
            _address(context, builder, array, values[0], values[1], 0), pointer
        )
        for_reading, keep_near, is_data = _I32(0), _I32(3), _I32(1)
        builder.call(function, [address, for_reading, keep_near, is_data])

    return types.void(array, types.int64), generate


@intrinsic
def trailing_zeros(_: Any, mask: Any) -> Any:
    """The index of the lowest set bit, or 64."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@intrinsic
def count_ones(_: Any, mask: Any) -> Any:
    """The number of set bits."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.uint64), generate


@intrinsic
def mix(_: Any, first: Any, second: Any) -> Any:
    """Hash two uint64s to one: salt them, multiply to 128 bits, and fold the halves together."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        salts = _I64(0x9E3779B97F4A7C15), _I64(0xD6E8FEB86659FD93)
        factors = (
            builder.zext(builder.xor(*pair), _I128) for pair in zip(values, salts, strict=True)
        )
        product = builder.mul(*factors)
        return builder.trunc(builder.xor(product, builder.lshr(product, _I128(64))), _I64)

    return types.uint64(types.uint64, types.uint64), generate
