"""Pointers to arrays, made only after checking that C will read them rightly.

A C struct does not keep alive what it points to. So whoever puts a pointer in a struct
must also keep the pointer, or its array, for as long as the struct is in use.
"""

from functools import partial
from typing import Any

import numpy as np

from ..rows import Array, readable
from .library import ffi, lib

FLOAT64, INT64, INT8 = np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.int8)
DONE = lib.PYEM_DONE

# Looking a C type up by name is slow beside a short pass, so it is done once.
_DOUBLES, _BYTES = ffi.typeof("double[]"), ffi.typeof("char[]")
_INTEGERS = {INT64: ffi.typeof("int64_t[]"), INT8: ffi.typeof("int8_t[]")}
_POINTS = ffi.typeof("pyem_points *")


def pointer(array: Array, shape: tuple[int, ...], dtype: Any = FLOAT64) -> Any:
    """Return a pointer to a C-ordered array, which must have this shape and type."""
    # from_buffer refuses a strided array, but would take any bytes for doubles.
    if array.shape != shape or array.dtype != dtype or not array.flags.aligned:
        raise ValueError(
            f"the kernel needs aligned {dtype} of shape {shape}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return ffi.from_buffer(_DOUBLES if dtype is FLOAT64 else _INTEGERS[dtype], array)


def optional(array: Array | None, shape: tuple[int, ...], dtype: Any = FLOAT64) -> Any:
    """Return `pointer` of the array, or NULL for None."""
    return ffi.NULL if array is None else pointer(array, shape, dtype)


# A pointer to an array of doubles that a binding has just made, and so need not check.
output = partial(ffi.from_buffer, _DOUBLES)


def points(X: Array, n: int, d: int) -> Any:
    """Return a pyem_points for X (n, d), in any layout. The caller must keep X."""
    if X.shape != (n, d) or not readable(X):
        raise ValueError(f"the kernel needs {n} x {d} floats, not {X.shape}")
    if X.flags.forc:
        data = ffi.from_buffer(_BYTES, X if X.flags.c_contiguous else X.T)
    else:
        data = ffi.cast("char *", X.ctypes.data)
    return ffi.new(_POINTS, (data, n, d, *X.strides, X.itemsize == 4))


def checked(status: int) -> int:
    """Return a C function's status, unless it says that memory ran out."""
    if status == lib.PYEM_NO_MEMORY:
        raise MemoryError("the kernel could not allocate its working memory")
    return status


def checked_shape(k: int, d: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape, if k covariances of d columns can have it."""
    if min(k, d) < 1 or shape[0] not in (1, k) or shape[1:] not in ((), (d,), (d, d)):
        raise ValueError(f"{shape} is no shape for {k} covariances of {d} columns")
    return shape
