"""The bindings of the pass over points (csrc/pass.c) and of csrc/matrix.c.

csrc/kernel.h says what each array of a pass's request means.
"""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from ..rows import Array
from . import library
from .buffers import (
    DONE,
    FLOAT64,
    INT64,
    checked,
    checked_shape,
    optional,
    output,
    pointer,
    points,
)
from .library import ffi

_MIXTURE, _REQUEST = ffi.typeof("pyem_mixture *"), ffi.typeof("pyem_request *")

# The arrays of a request that have an entry for each row.
BY_ROW = {
    "point_weights",
    "allowed",
    "log_joint",
    "responsibilities",
    "log_density",
    "labels",
    "imputed",
}


class Components:
    """A mixture as a pass reads it: weights (k,), means (k, d), scales and any box.

    `scales` has a leading axis of k, or of 1 if tied, and then 0, 1 or 2 axes of d.
    """

    def __init__(
        self, weights: Array, means: Array, scales: Array, box: Array | None = None
    ) -> None:
        self.k, self.d = k, d = means.shape
        self._shapes = _request_shapes(k, d, scales.shape, box is not None)
        (self.sums_size,) = self._shapes["sums"]
        self._pointers = (
            pointer(weights, (k,)),
            pointer(means, (k, d)),
            pointer(scales, scales.shape),
            optional(box, (2, d)),
        )
        shape, tied = scales.ndim - 1, len(scales) == 1
        self._struct = ffi.new(_MIXTURE, (k, shape, tied, *self._pointers))

    def run(
        self,
        X: Array,
        hard: bool = False,
        negligible: float = 0,
        **arrays: Array | None,
    ) -> int | None:
        """Make one pass over X (n, d), with the request's arrays given by name.

        Returns the number of the first row that has no finite density, or None.
        """
        n, has_moments = len(X), arrays.get("centres") is not None
        if has_moments and arrays.get("sums") is None:
            raise ValueError("the kernel needs sums to go with the centres")
        quantised = arrays.get("quantisation") is not None
        if quantised and arrays.get("conditional_variances") is None:
            raise ValueError("the kernel needs conditional variances for quantisation")
        request = ffi.new(_REQUEST)
        request.hard, request.negligible = hard, negligible
        for name, array in arrays.items():
            if array is not None:
                shape = self._shapes[name]
                if name in BY_ROW:
                    shape = (n, *shape)
                elif name == "sums" and not has_moments:
                    shape = (1,)  # the log-likelihood alone
                dtype = INT64 if name in ("labels", "allowed") else FLOAT64
                setattr(request, name, pointer(array, shape, dtype))
        status = library.lib.pyem_pass(points(X, n, self.d), self._struct, request)
        return None if status == DONE else checked(status)

    def sum_given(
        self,
        X: Array,
        point_weights: Array | None,
        responsibilities: Iterable[Array],
        centres: Array,
        negligible: float,
    ) -> Array:
        """Return the sums (count, sums_size) of X for several given responsibilities.

        Each of those is (k, n), and `centres` is (count, k, d). There is no E-step, so
        only the components' shapes matter.
        """
        n, k, d, count = len(X), self.k, self.d, len(centres)
        sums = np.zeros((count, self.sums_size))
        all_sums, all_centres = output(sums), pointer(centres, (count, k, d))
        request, data = ffi.new(_REQUEST), points(X, n, d)
        request.point_weights = optional(point_weights, (n,))
        request.negligible = negligible
        for i, own in zip(range(count), responsibilities, strict=True):
            request.given = _kept = points(own.T, n, k)
            request.sums = all_sums + i * self.sums_size
            request.centres = all_centres + i * k * d
            checked(library.lib.pyem_pass(data, self._struct, request))
        return sums


@lru_cache(256)
def _request_shapes(
    k: int, d: int, scales: tuple[int, ...], noise: bool
) -> dict[str, tuple[int, ...]]:
    """Return the shape of each array in a request, less the n of those in BY_ROW."""
    return dict.fromkeys(BY_ROW, ()) | {
        "allowed": (2,),
        "log_joint": (k + noise,),
        "responsibilities": (k + noise,),
        "imputed": (d,),
        "sums": (2 + k + k * d + math.prod(checked_shape(k, d, scales)),),
        "centres": (k, d),
        "precisions": scales,
        "quantisation": (d,),
        "conditional_variances": (scales[0], d if scales[1:] else 1),
    }


def cholesky(
    matrices: Array,
    inverse_factors: Array | None = None,
    precisions: Array | None = None,
    conditional_variances: Array | None = None,
) -> Array:
    """Return the lower Cholesky factors of symmetric matrices (..., d, d).

    Any other array that is given gets filled, as csrc/kernel.h describes. The last is
    (..., d). Every result is 0 for a matrix that is not positive definite.
    """
    batch, d = matrices.shape[:-2], matrices.shape[-1]
    count, factors = math.prod(batch), np.empty((*batch, d, d))
    if count > 1 and count * d**3 > 10**9:  # Shorter calls let Ctrl-C be heard.
        outputs = inverse_factors, precisions, conditional_variances
        for j in np.ndindex(batch):
            own = (None if array is None else array[j] for array in outputs)
            factors[j] = cholesky(matrices[j], *own)
        return factors
    status = library.lib.pyem_cholesky(
        count,
        d,
        pointer(np.ascontiguousarray(matrices), factors.shape),
        output(factors),
        optional(inverse_factors, factors.shape),
        optional(precisions, factors.shape),
        optional(conditional_variances, (*batch, d)),
    )
    checked(status)
    return factors
