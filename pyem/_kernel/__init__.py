"""The C kernel's door. Every array's type, shape and layout is checked here."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..rows import Array, readable

try:
    from .library import build, ffi, lib
except (ImportError, OSError) as error:
    raise ImportError(
        "pyem's C kernel is not built. In the project's folder, run: pip install -e ."
    ) from error

_NARROW = build("baseline")  # Wider vectors only slow the perceptron's short sums.
FLOAT64 = np.dtype(np.float64)
_INT64, _INT8 = np.dtype(np.int64), np.dtype(np.int8)
_INTEGERS = {_INT64: ffi.typeof("int64_t[]"), _INT8: ffi.typeof("int8_t[]")}
_DOUBLES, _from_buffer = ffi.typeof("double[]"), ffi.from_buffer
_BYTES, _POINTS = ffi.typeof("char[]"), ffi.typeof("pyem_points *")
_FORM = ffi.typeof("pyem_form *")
_MIXTURE, _REQUEST = ffi.typeof("pyem_mixture *"), ffi.typeof("pyem_request *")

_RUN = ffi.typeof("pyem_run *")
BY_ROW = {"point_weights", "given", "log_joint", "posteriors", "log_density"}
BY_ROW |= {"labels", "imputed", "allowed"}  # the arrays that have an entry for each row


def _pointer(array: Array, shape: tuple[int, ...], dtype: Any = FLOAT64) -> Any:
    # from_buffer refuses a strided array, but would take any bytes for doubles.
    if array.shape != shape or array.dtype != dtype or not array.flags.aligned:
        raise ValueError(
            f"the kernel needs aligned {dtype} of shape {shape}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return _from_buffer(_DOUBLES if dtype is FLOAT64 else _INTEGERS[dtype], array)


_output = partial(_from_buffer, _DOUBLES)  # for an array of doubles that was made here


def _optional(array: Array | None, shape: tuple[int, ...]) -> Any:
    return ffi.NULL if array is None else _pointer(array, shape)


class Components:
    """A mixture as the kernel reads it. csrc/kernel.h explains the arguments.

    `scales` has a leading axis of k, or of 1 if tied, then 0, 1 or 2 axes of d.
    """

    def __init__(
        self, weights: Array, means: Array, scales: Array, box: Array | None = None
    ) -> None:
        k, d = means.shape
        self._shapes, self.sums_size = _layout(k, d, scales.shape, box is not None)
        self._buffers = (
            _pointer(weights, (k,)),
            _pointer(means, (k, d)),
            _pointer(scales, scales.shape),
            _optional(box, (2, d)),
        )
        self.k, self.d, tied = k, d, len(scales) == 1
        self._struct = ffi.new(_MIXTURE, (k, scales.ndim - 1, tied, *self._buffers))

    def run(
        self,
        X: Array,
        hard: bool = False,
        negligible: float = 0,
        given: Array | None = None,
        **arrays: Array | None,
    ) -> int | None:
        """One pass over X. Returns the first row that has no density, if any."""
        request, moments = ffi.new(_REQUEST), arrays.get("centres") is not None
        request.hard, request.negligible, n = hard, negligible, len(X)
        if given is not None:
            request.given = _held = _points(given, n, self.k)
        if moments and arrays.get("sums") is None:
            raise ValueError("the kernel needs sums to go with the centres")
        for name, array in arrays.items():
            if array is not None:
                shape = (1,) if name == "sums" and not moments else self._shapes[name]
                shape = (n, *shape) if name in BY_ROW else shape
                kind = _INT64 if name in ("labels", "allowed") else FLOAT64
                setattr(request, name, _pointer(array, shape, kind))
        status = lib.pyem_pass(_points(X, n, self.d), self._struct, request)
        return None if status == lib.PYEM_DONE else _checked(status)


@lru_cache(256)
def _layout(
    k: int, d: int, scales: tuple[int, ...], noise: bool
) -> tuple[dict[str, tuple[int, ...]], int]:
    """The shapes of a request's arrays, less the n of BY_ROW; and the sums' size."""
    size = 2 + k + k * d + math.prod(_checked_shape(k, d, scales))
    return dict.fromkeys(BY_ROW, ()) | {
        "allowed": (2,),
        "log_joint": (k + noise,),
        "posteriors": (k + noise,),
        "imputed": (d,),
        "sums": (size,),
        "centres": (k, d),
        "penalties": scales[:1],
        "precisions": (k, d, *scales[2:]),
    }, size


def _checked_shape(k: int, d: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    if min(k, d) < 1 or shape[0] not in (1, k) or shape[1:] not in ((), (d,), (d, d)):
        raise ValueError(f"{shape} is no shape for {k} covariances of {d} columns")
    return shape


def _points(X: Array, n: int, d: int) -> Any:
    """It holds no reference to X, so its caller must."""
    if X.shape != (n, d) or not readable(X):
        raise ValueError(f"the kernel needs {n} x {d} floats, not {X.shape}")
    if X.flags.forc:
        data = _from_buffer(_BYTES, X if X.flags.c_contiguous else X.T)
    else:
        data = ffi.cast("char *", X.ctypes.data)
    return ffi.new(_POINTS, (data, n, d, *X.strides, X.itemsize == 4))


class Hurried(NamedTuple):
    """A row for each start."""

    scales: Array
    residuals: Array
    sums: Array
    taken: Array


class Steps:
    """What csrc/kernel.h does between passes, for covariances of one shape.

    `equal` says whether their volumes, shapes and orientations are.
    """

    def __init__(
        self,
        k: int,
        d: int,
        shape: tuple[int, ...],
        noise: bool = False,
        equal: tuple[bool, ...] = (),
    ) -> None:
        if any(equal) and (shape[0] != k or len(shape) == 1):
            raise ValueError(f"covariances of the shape {shape} take no constraints")
        self.k, self.d, self.shape = k, d, _checked_shape(k, d, shape)
        self.size = k + k * d + math.prod(shape)
        axes = (1 if equal[2:] == (True,) else k) + 1 if len(shape) == 3 else 0
        self.frame_size = (k + k * d + axes * d * d) * any(equal)
        self._form = ffi.new(
            _FORM, (k, d, len(shape) - 1, shape[0] == 1, noise, *equal)
        )

    def split(self, parameters: Array) -> tuple[Array, Array, Array]:
        k, d, stack = self.k, self.d, parameters.shape[:-1]
        means = parameters[..., k : k + k * d].reshape(*stack, k, d)
        covariances = parameters[..., k + k * d :].reshape(stack + self.shape)
        return parameters[..., :k], means, covariances

    def m_step(
        self,
        sums: Array,
        centres: Array,
        move_means: bool,
        prior: Array | None,
        prior_rows: float,
        blur: Array | None,
    ) -> tuple[Array, bool]:
        """Of one pass's sums, or of a stack of them."""
        stack, size, cancelled = sums.shape[:-1], self.size, False
        parameters = np.empty((*stack, size))
        source, out = _pointer(sums, (*stack, 2 + size)), _output(parameters)
        about = _pointer(centres, (*stack, self.k, self.d))
        more = _optional(prior, (2 + size,)), prior_rows, _optional(blur, (self.d,))
        for s in range(parameters.size // size):
            own = source + s * (2 + size), about + s * self.k * self.d
            cancelled |= lib.pyem_m_step(
                self._form, *own, move_means, *more, out + s * size
            )
        return parameters, cancelled

    def constrain(
        self, counts: Array, covariances: Array, frame: Array | None, rounds: int
    ) -> Array:
        """Changes the covariances in place, and returns their new frame."""
        if not self.frame_size:
            raise ValueError("this form has no constraints")
        frame = np.zeros(self.frame_size) if frame is None else frame.copy()
        pointers = map(
            _pointer,
            (counts, covariances, frame),
            ((self.k,), self.shape, (self.frame_size,)),
        )
        lib.pyem_constrain(self._form, *pointers, rounds)
        return frame

    def hurry(
        self,
        X: Array,
        parameters: Array,
        frames: Array | None,
        steps: int,
        tol: float = 0,
        prior_rows: float = 0,
        given: Array | None = None,
        path: Array | None = None,
        **inputs: Array | None,
    ) -> Hurried:
        """Changes `parameters` and `frames` in place. `inputs` complete a pyem_run."""
        (n, d), k, count, size = X.shape, self.k, len(parameters), self.size
        weights = inputs.get("point_weights")
        step = n if weights is not None and weights.ndim == 2 else 0
        done = Hurried(
            np.zeros((count, *self.shape)),
            np.zeros((count, self.shape[0], d if len(self.shape) > 1 else 1)),
            np.empty((count, 2 + size)),
            np.empty(count, np.int64),
        )
        buffers = (
            _optional(inputs.get("box"), (2, d)),
            _optional(weights, (count, n) if step else (n,)),
            _optional(inputs.get("blur"), (d,)),
            ffi.NULL if given is None else _points(given, n, count * k),
            _optional(inputs.get("prior"), done.sums.shape),
            _pointer(parameters, (count, size)),
            _optional(frames, (count, self.frame_size or -1)),
            *map(_output, done[:3]),
            _pointer(done.taken, (count,), _INT64),
            _output(np.empty(size + k * (d + 1))),
            _optional(path, (steps + 1, 1 + size)),
        )
        counts = count, steps, self.frame_size, step, tol, prior_rows
        run = ffi.new(_RUN, (self._form[0], *counts, *buffers))
        lib.pyem_hurry(_points(X, n, self.d), run)
        return done


def cholesky(matrices: Array, inverses: Array | None = None) -> tuple[Array, Array]:
    """Lower factors and residual variances, as csrc/kernel.h describes."""
    shape, d = matrices.shape, matrices.shape[-1]
    factors, residuals = np.empty((*shape[:-2], d, d)), np.empty(shape[:-1])
    count = residuals.size // d
    if count > 1 and count * d**3 > 10**9:  # Short calls let Ctrl-C in.
        for j in np.ndindex(shape[:-2]):
            own = None if inverses is None else inverses[j]
            factors[j], residuals[j] = cholesky(matrices[j], own)
        return factors, residuals
    status = lib.pyem_cholesky(
        count,
        d,
        _pointer(np.ascontiguousarray(matrices), factors.shape),
        _output(factors),
        _optional(inverses, factors.shape),
        _output(residuals),
    )
    _checked(status)
    return factors, residuals


def _checked(status: int) -> int:
    if status == lib.PYEM_NO_MEMORY:
        raise MemoryError("the kernel could not allocate its working memory")
    return status


class Trained(NamedTuple):
    """A unit is d weights, then the threshold."""

    last: Array
    average: Array  # over every step
    best: Array
    mistakes: list[int]
    errors: list[int]


def train_perceptron(
    inputs: Array,
    labels: Array,
    epochs: int,
    start: Array | None = None,
    weights: Array | None = None,
    bias: bool = True,
    stop: Callable[[Trained], bool] | None = None,
) -> Trained:
    """Train from a unit or from zeros, on int8 labels of +1 and -1.

    `stop` is asked after each epoch, when `average` is still a sum over the epochs.
    """
    n, d = inputs.shape
    last = np.zeros(d + 1) if start is None else start.copy()
    trained = Trained(last, np.zeros(d + 1), last.copy(), [], [])
    buffers = (
        _pointer(inputs, (n, d)),
        _pointer(labels, (n,), _INT8),
        _optional(weights, (n,)),
    )
    lesson, fewest = (
        ffi.new("pyem_lesson *", (*buffers, n, d, bias)),
        ffi.new("int64_t *", n + 1),
    )
    batch = (
        1 if stop else min(max(4, 10**8 // (n * (d + 4))), 10_000)
    )  # Short calls let Ctrl-C in.
    mistakes, errors = ffi.new("int64_t[]", batch), ffi.new("int64_t[]", batch)
    while len(trained.mistakes) < epochs and trained.mistakes[-1:] != [0]:
        done = _NARROW.pyem_perceptron(
            lesson,
            min(batch, epochs - len(trained.mistakes)),
            _pointer(trained.last, (d + 1,)),
            _pointer(trained.average, (d + 1,)),
            _pointer(trained.best, (d + 1,)),
            fewest,
            mistakes,
            errors,
        )
        trained.mistakes.extend(ffi.unpack(mistakes, _checked(done)))
        trained.errors.extend(ffi.unpack(errors, done))
        if stop and stop(trained):
            break
    if not np.isfinite(trained.last).all():
        raise ValueError("the perceptron's weights overflowed: rescale the inputs")
    return trained._replace(average=trained.average / max(len(trained.mistakes), 1))


def net_inputs(inputs: Array, unit: Array) -> Array:
    n, d = inputs.shape
    net = np.empty(n)
    _NARROW.pyem_net_inputs(
        _pointer(inputs, (n, d)), n, d, _pointer(unit, (d + 1,)), _pointer(net, (n,))
    )
    return net
