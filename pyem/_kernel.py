"""The C kernel's door. Every array's type, shape and layout is checked here."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

try:
    from ._native import ffi, lib
except ImportError as error:
    raise ImportError(
        "pyem's C kernel is not built. In the project's folder, run: pip install -e . "
        "(`from pyem import reference` works without it)"
    ) from error

Array = NDArray[Any]

FLOAT64, FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)
_INT64, _INT8 = np.dtype(np.int64), np.dtype(np.int8)
_C_TYPES = {
    FLOAT64: ffi.typeof("double[]"),
    _INT64: ffi.typeof("int64_t[]"),
    _INT8: ffi.typeof("int8_t[]"),
}
_BYTES, _POINTS = ffi.typeof("char[]"), ffi.typeof("pyem_points *")
_MIXTURE, _REQUEST = ffi.typeof("pyem_mixture *"), ffi.typeof("pyem_request *")

INSTRUCTION_SETS: list[str] = []
while _name := lib.pyem_instruction_set(len(INSTRUCTION_SETS)):
    INSTRUCTION_SETS.append(ffi.string(_name).decode())
instruction_set = len(INSTRUCTION_SETS) - 1  # The best. Tests try the others.


def _pointer(array: Array, shape: tuple[int, ...], dtype: Any = FLOAT64) -> Any:
    # from_buffer refuses a strided array, but would take any bytes for doubles.
    if array.shape != shape or array.dtype != dtype or not array.flags.aligned:
        raise ValueError(
            f"the kernel needs aligned {dtype} of shape {shape}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return ffi.from_buffer(_C_TYPES[dtype], array)


def readable(X: Array) -> bool:
    """Whether a pass can read these points where they lie."""
    return X.dtype in (FLOAT64, FLOAT32)


class Components:
    """A mixture as the kernel reads it. csrc/kernel.h explains the arguments.

    `scales` has a leading axis of k, or of 1 if tied, then 0, 1 or 2 axes of d.
    """

    def __init__(self, weights: Array, means: Array, scales: Array) -> None:
        k, d = self.k, self.d = means.shape
        tied, axes = len(scales) == 1, scales.ndim - 1
        if k < 1 or d < 1 or axes > 2:
            raise ValueError("a mixture needs a component, a column and valid scales")
        self.sums_size = 1 + k + k * d + scales.size
        self._precisions_shape = (d,) * max(axes, 1) + (-(-k // 8) * 8,)
        self._buffers = (
            _pointer(weights, (k,)),
            _pointer(means, (k, d)),
            _pointer(scales, (1 if tied else k,) + (d,) * axes),
        )
        self._struct = ffi.new(_MIXTURE, (k, axes, tied, *self._buffers))

    def run(self, X: Array, hard: bool = False, **arrays: Array | None) -> int | None:
        """One pass over X. Returns the first row that has no density, if any."""
        n, k, d = len(X), self.k, self.d
        if X.shape != (n, d) or not readable(X):
            raise ValueError(f"the kernel needs floats in {d} columns, not {X.shape}")
        request = ffi.new(_REQUEST)
        request.hard = hard
        with_moments = arrays.get("centres") is not None
        shapes = {
            "point_weights": (n,),
            "given": (n, k),
            "precisions": self._precisions_shape,
            "sums": (self.sums_size if with_moments else 1,),
            "centres": (k, d),
            "log_joint": (n, k),
            "posteriors": (n, k),
            "log_density": (n,),
            "labels": (n,),
            "imputed": (n, d),
        }
        for name, array in arrays.items():
            if array is not None:
                dtype = _INT64 if name == "labels" else FLOAT64
                setattr(request, name, _pointer(array, shapes[name], dtype))
        if with_moments and not request.sums:
            raise ValueError("the kernel needs sums to go with the centres")
        if X.flags.c_contiguous:
            data = ffi.from_buffer(_BYTES, X)
        else:
            data = ffi.cast("char *", X.ctypes.data)
        points = ffi.new(_POINTS, (data, n, d, *X.strides, X.itemsize == 4))
        status = lib.pyem_pass(instruction_set, points, self._struct, request)
        return None if status == lib.PYEM_DONE else _checked(status)


def cholesky(
    matrices: Array, floor: Array | None = None, thinnest: float = 0
) -> Array | None:
    """Lower factors, if all are positive definite, and above any floor."""
    count, d, _ = matrices.shape
    factors = np.empty((count, d, d))
    status = lib.pyem_cholesky(
        instruction_set,
        count,
        d,
        _pointer(np.ascontiguousarray(matrices), factors.shape),
        thinnest,
        ffi.NULL if floor is None else _pointer(floor, (d,)),
        _pointer(factors, factors.shape),
    )
    return factors if _checked(status) == lib.PYEM_DONE else None


def _checked(status: int) -> int:
    if status == lib.PYEM_NO_MEMORY:
        raise MemoryError("the kernel could not allocate its working memory")
    return status


class Trained(NamedTuple):
    """A unit is d weights, then the threshold."""

    last: Array
    best: Array
    mistakes: list[int]
    errors: list[int]


def train_perceptron(
    inputs: Array, labels: Array, epochs: int, order: Array | None = None
) -> Trained:
    """Train from zero weights, on int8 labels of +1 and -1."""
    n, d = inputs.shape
    if order is not None and not 0 <= order.min() <= order.max() < n:
        raise ValueError("the order names a row that does not exist")
    trained = Trained(np.zeros(d + 1), np.zeros(d + 1), [], [])
    fewest = ffi.new("int64_t *", n + 1)
    batch = min(max(4, 10**8 // (n * (d + 4))), 10_000)  # Short calls let Ctrl-C in.
    mistakes, errors = ffi.new("int64_t[]", batch), ffi.new("int64_t[]", batch)
    while len(trained.mistakes) < epochs and trained.mistakes[-1:] != [0]:
        done = lib.pyem_perceptron(
            _pointer(inputs, (n, d)),
            _pointer(labels, (n,), _INT8),
            ffi.NULL if order is None else _pointer(order, (n,), _INT64),
            n,
            d,
            min(batch, epochs - len(trained.mistakes)),
            _pointer(trained.last, (d + 1,)),
            _pointer(trained.best, (d + 1,)),
            fewest,
            mistakes,
            errors,
        )
        trained.mistakes.extend(ffi.unpack(mistakes, _checked(done)))
        trained.errors.extend(ffi.unpack(errors, done))
    if not np.isfinite(trained.last).all():
        raise ValueError("the perceptron's weights overflowed: rescale the inputs")
    return trained


def net_inputs(inputs: Array, unit: Array) -> Array:
    n, d = inputs.shape
    net = np.empty(n)
    lib.pyem_net_inputs(
        _pointer(inputs, (n, d)), n, d, _pointer(unit, (d + 1,)), _pointer(net, (n,))
    )
    return net
