"""The bindings of what happens between passes: the M-step, acceleration and the loop.

These C functions take a mixture "packed" into one array of doubles, as csrc/kernel.h
describes. An array of packed mixtures, or of sums, may have a leading axis for a batch.
"""

import math
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import tuning
from ..rows import Array
from . import library
from .buffers import (
    DONE,
    INT8,
    INT64,
    checked,
    checked_shape,
    optional,
    output,
    pointer,
    points,
)
from .library import ffi

MOST_RECENTRINGS: int = library.lib.PYEM_MOST_RECENTRINGS
_OBJECTIVE, _RUN = ffi.typeof("pyem_objective *"), ffi.typeof("pyem_run *")
_ACCELERATOR, _OUTPUT = ffi.typeof("pyem_accelerator *"), ffi.typeof("pyem_output *")


class Parts(NamedTuple):
    """Views of the parts of a packed mixture. `gaussians.Mixture` explains them."""

    weights: Array
    means: Array
    covariances: Array
    scales: Array
    precisions: Array
    conditional_variances: Array
    decomposition: Array
    collapsed: Array


class Layout:
    """How k components in d columns are packed, if their covariances have this shape.

    `equalities` says whether their volumes, shapes and orientations must be equal.
    """

    def __init__(
        self, k: int, d: int, shape: tuple[int, ...], equalities: tuple[bool, ...]
    ) -> None:
        if any(equalities) and (shape[0] != k or len(shape) == 1):
            raise ValueError(f"covariances of the shape {shape} take no constraints")
        self.k, self.d, self.shape = k, d, checked_shape(k, d, shape)
        self.struct = ffi.new(
            "pyem_structure *", (k, d, len(shape) - 1, shape[0] == 1, *equalities)
        )
        parts = range(len(Parts._fields) + 1)
        offsets = [library.lib.pyem_offset(self.struct, part) for part in parts]
        self.size: int = offsets[-1]
        self.parameters_size: int = offsets[3]
        self.sums_size = self.parameters_size + 2
        self.decomposition_size: int = offsets[7] - offsets[6]
        variances = (shape[0], d if shape[1:] else 1)
        decomposition = (self.decomposition_size,)
        shapes = (k,), (k, d), shape, shape, shape, variances, decomposition, (k,)
        self._places = [
            ((..., slice(*ends)), shape)
            for ends, shape in zip(pairwise(offsets), shapes)
        ]

    def unpack(self, packed: Array) -> Parts:
        """Return views of the parts of packed mixtures (..., size)."""
        batch = packed.shape[:-1]
        return Parts(*[packed[at].reshape(batch + shape) for at, shape in self._places])

    def complete(self, packed: Array, rounds: int) -> None:
        """Fill in packed mixtures that hold only parameters, as pyem_complete does."""
        batch = packed.shape[:-1]
        mixtures = pointer(packed, (*batch, self.size))
        checked(
            library.lib.pyem_complete(self.struct, math.prod(batch), mixtures, rounds)
        )


layout_of = lru_cache(1024)(Layout)


class Prior(Protocol):
    """The fields of a pyem_prior."""

    @property
    def scatter(self) -> Array: ...

    @property
    def count(self) -> float: ...

    @property
    def mean(self) -> Array | None: ...

    @property
    def mean_count(self) -> float: ...


class Objective:
    """A pyem_objective. `gaussians.objective.Objective` explains the arguments."""

    def __init__(
        self,
        layout: Layout,
        floor: Array,
        prior: Prior | None = None,
        box: Array | None = None,
        quantisation: Array | None = None,
        ridge: Array | None = None,
        frozen: Collection[int] = (),
        fixed: Collection[str] = (),
        noise_weight: float = 0,
        least_ratio: float = 0,
        rounds: int = 0,
    ) -> None:
        self.layout, k, d = layout, layout.k, layout.d
        prior_fields: tuple[Any, ...] = ()
        if prior:
            scatter = pointer(prior.scatter, (1, *layout.shape[1:]))
            mean = optional(prior.mean, (d,))
            prior_fields = scatter, prior.count, mean, prior.mean_count
        self._fields = (
            layout.struct[0],
            prior_fields,
            optional(box, (2, d)),
            optional(quantisation, (d,)),
            optional(ridge, (d,)),
            pointer(floor, (d,)),
            output(np.isin(range(k), list(frozen)) * 1.0) if frozen else ffi.NULL,
            "weights" in fixed,
            "means" in fixed,
            "covariances" in fixed,
            noise_weight,
            least_ratio,
            tuning.EMPTY_WEIGHT,
            rounds,
        )
        self.struct = ffi.new(_OBJECTIVE, self._fields)

    def estimate(self, sums: Array, centres: Array) -> tuple[Array, bool]:
        """Do the M-step's first half, on sums (..., sums_size) about centres.

        Returns packed mixtures (..., size) that hold only parameters, and whether any
        covariance lost digits.
        """
        layout, batch = self.layout, sums.shape[:-1]
        packed = np.zeros((*batch, layout.size))
        lost_digits = library.lib.pyem_estimate(
            self.struct,
            math.prod(batch),
            pointer(sums, (*batch, layout.sums_size)),
            pointer(centres, (*batch, layout.k, layout.d)),
            output(packed),
        )
        return packed, bool(lost_digits)

    def restrict(self, sums: Array, old: Array, packed: Array) -> None:
        """Do the M-step's second half, in place, on one mixture from `estimate`."""
        own_sums = pointer(sums, (self.layout.sums_size,))
        checked(
            library.lib.pyem_restrict(
                self.struct, own_sums, self.mixture(old), self.mixture(packed)
            )
        )

    def log_prior(self, packed: Array) -> float:
        return library.lib.pyem_log_prior(self.struct, self.mixture(packed))

    def gradient(self, packed: Array, step: Array) -> Array:
        """Return the gradient per row, from EM's step. Both are (parameters_size,)."""
        gradient, scratch = np.empty((2, self.layout.parameters_size))
        library.lib.pyem_gradient(
            self.struct,
            self.mixture(packed),
            pointer(step, gradient.shape),
            output(gradient),
            output(scratch),
        )
        return gradient

    def mixture(self, packed: Array) -> Any:
        """Return a pointer to one packed mixture."""
        return pointer(packed, (self.layout.size,))


@lru_cache(1024)
def plain_objective(layout: Layout, fixed_means: bool) -> Objective:
    """Return the objective whose `estimate` gives the maximum-likelihood estimates."""
    return Objective(layout, np.zeros(layout.d), fixed=["means"] if fixed_means else [])


class Accelerator:
    """Proposes longer steps than EM's, from what it remembers of one run."""

    def __init__(self, objective: Objective) -> None:
        self._objective, layout = objective, objective.layout
        affordable = 1 + tuning.MOST_REMEMBERED_NUMBERS // (3 * layout.parameters_size)
        capacity = min(tuning.REMEMBERED_MOVES, affordable)
        size = library.lib.pyem_accelerator_size(layout.struct, capacity)
        self._memory = output(np.empty(size))
        settings = capacity, tuning.SLOW_RATIO, tuning.HALVINGS
        self.struct = ffi.new(_ACCELERATOR, (*settings, self._memory))

    def guess(self, current: Array, update: Array) -> Array | None:
        """Return a packed mixture beyond the M-step's update of `current`, or None."""
        objective = self._objective
        guess = np.empty(objective.layout.size)
        found = library.lib.pyem_extrapolate(
            objective.struct,
            self.struct,
            objective.mixture(current),
            objective.mixture(update),
            output(guess),
        )
        return guess if found else None

    def reject(self) -> None:
        """Tell it that its last guess lowered the objective."""
        library.lib.pyem_reject_guess(self.struct)


class Output(NamedTuple):
    """What the loop writes. Each array has a row for each iterate."""

    mixtures: Array
    sums: Array
    log_priors: Array
    extrapolated: Array


class Loop:
    """EM's loop in C, on X (n, d) with any weights (n,) and allowed ranges (n, 2).

    `missing` says whether X has any NaN. After each call, `failed_row` is the number of
    a row that had no finite density and so ended the run, or None.
    """

    def __init__(
        self,
        objective: Objective,
        X: Array,
        weights: Array | None,
        allowed: Array | None,
        missing: bool,
        accelerate: bool,
    ) -> None:
        self._layout = layout = objective.layout
        self._n = n = len(X)
        accelerator = Accelerator(objective) if accelerate else None
        size, sums_size = layout.size, layout.sums_size
        each = 2 * size + sums_size  # An iterate is two mixtures and their sums.
        memory = output(np.empty(2 * each + sums_size + layout.k * layout.d))
        iterates = [(at, at + size, at + 2 * size) for at in (memory, memory + each)]
        fields = (
            objective.struct,
            points(X, n, layout.d),
            optional(weights, (n,)),
            optional(allowed, (n, 2), INT64),
            missing,
            accelerator.struct if accelerator else ffi.NULL,
            *iterates,
            memory + 2 * each,
            memory + 2 * each + sums_size,
            DONE,
        )
        self._kept = objective, X, accelerator, memory, fields
        self._struct = ffi.new(_RUN, fields)
        self._begun = False

    @property
    def failed_row(self) -> int | None:
        status = self._struct.status
        return None if status == DONE else checked(status)

    def path(self, start: Array, count: int) -> Output:
        """Return the next `count` iterates of the run from a packed start.

        The first call's begin with the start itself. A run that fails gives fewer.
        """
        first = optional(None if self._begun else start, (self._layout.size,))
        self._begun = True
        arrays, struct = self._output(count)
        written = library.lib.pyem_run_path(self._struct, first, count, struct)
        return arrays if written == count else Output(*(a[:written] for a in arrays))

    def batch(
        self, starts: Array, weights: Array | None, max_steps: int, tol: float
    ) -> Output:
        """Return the last iterate of a run from each packed start (count, size).

        Any `weights` (count, n) give each run its own weights for the rows.
        """
        count = len(starts)
        arrays, struct = self._output(count)
        library.lib.pyem_run_batch(
            self._struct,
            count,
            pointer(starts, (count, self._layout.size)),
            optional(weights, (count, self._n)),
            min(max_steps, 2**31 - 1),
            tol,
            struct,
        )
        return arrays

    def _output(self, count: int) -> tuple[Output, Any]:
        """Return arrays for so many iterates, and a pyem_output that points to them."""
        arrays = Output(
            np.empty((count, self._layout.size)),
            np.empty((count, self._layout.sums_size)),
            np.empty(count),
            np.empty(count, INT8),
        )
        flags = pointer(arrays.extrapolated, (count,), INT8)
        return arrays, ffi.new(_OUTPUT, (*map(output, arrays[:3]), flags))
