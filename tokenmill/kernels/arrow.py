"""Moving data between Arrow and the kernels' arrays. `pa.array` is avoided: it imports pandas."""

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from tokenmill.kernels.ragged import Array, Ragged, ragged


def _view(array: pa.Array, dtype: DTypeLike, extra: int = 0) -> Array:
    """The values of an array of numbers, or the offsets of an array of strings."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array) + extra)[
        array.offset :
    ]


def numbers_from_arrow(array: pa.Array, dtype: DTypeLike) -> Array:
    return _view(array, dtype).copy() if len(array) else np.empty(0, dtype)


def numbers_to_arrow(numbers: Array) -> pa.Array:
    data = np.packbits(numbers, bitorder="little") if numbers.dtype == np.bool_ else numbers
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def offsets_in(array: pa.Array) -> Array:
    """Of an array of strings or of lists."""
    return _view(array, np.int64 if array.type == pa.large_string() else np.int32, extra=1)


def strings_from_arrow(array: pa.Array) -> Ragged:
    return ragged(np.frombuffer(array.buffers()[2], np.uint8), offsets_in(array))


def lists_from_arrow(array: pa.Array) -> Ragged:
    values = array.values
    return ragged(_view(values, f"u{values.type.byte_width}"), offsets_in(array))


def strings_to_arrow(strings: Ragged) -> pa.Array:
    buffers = [None, pa.py_buffer(strings.offsets), pa.py_buffer(strings.values)]
    return pa.Array.from_buffers(pa.large_string(), strings.rows, buffers)


def lists_to_arrow(lists: Ragged, dtype: DTypeLike) -> pa.Array:
    values = numbers_to_arrow(lists.flat.astype(dtype, copy=False))
    offsets = pa.py_buffer((lists.offsets - lists.offsets[0]).astype(np.int32))
    return pa.Array.from_buffers(
        pa.list_(values.type), lists.rows, [None, offsets], children=[values]
    )
