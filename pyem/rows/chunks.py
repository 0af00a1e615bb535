"""Rows of data, visited a chunk at a time.

A pass over the data returns sums, and sums add. So `Rows.fold` can cut the data into
chunks, give them to threads, and add up what they return. The data is never copied
whole, and may be a memory map that is larger than memory.

The chunks depend only on the data and on the cost of the work, and they are added in
order. So the number of threads changes no bit of a result.
"""

import copy
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from .. import tuning
from . import Array, cost, readable
from .threads import fold_in_order, stop_if_interrupted, thread_count

BLOCK = 128  # The kernel takes rows in blocks of this many, so chunks are multiples.


class Chunk(NamedTuple):
    """Some consecutive rows."""

    X: Array  # (rows, d) of float64 or float32, with NaN for a missing cell
    weights: Array | None  # (rows,), or None if every row counts once
    start: int  # the number of its first row in the whole data
    names: Sequence[object]  # of its columns, for messages

    @property
    def place(self) -> slice:
        """Where it lies in an array that has an entry for each row of the data."""
        return slice(self.start, self.start + len(self.X))

    def row_weights(self) -> Array:
        """Return the weights, with ones in place of None."""
        return np.ones(len(self.X)) if self.weights is None else self.weights

    def parts(self, costs: Array) -> Iterator[slice]:
        """Cut it into runs of rows that are each short enough for one call into C.

        `costs` has each row's nanoseconds.
        """
        totals, longest = np.cumsum(costs), tuning.LONGEST_CALL
        cuts = np.searchsorted(totals, np.arange(longest, totals[-1], longest))
        for first, end in pairwise(sorted({0, *cuts.tolist(), len(costs)})):
            stop_if_interrupted()
            yield slice(first, end)

    def refuse(self, bad: Array) -> None:
        """Raise a ValueError that names the first cell where `bad` is true, if any."""
        if bad.any():
            row, column = np.argwhere(bad)[0].tolist()
            value = str(self.X[row, column]).replace("nan", "NaN")
            raise ValueError(
                f"row {self.start + row}, column {self.names[column]!r}: "
                f"{value} is not a finite number"
            )


class Rows:
    """An (n, d) array in memory or mapped from a file, with optional weights (n,).

    `names` are the columns' names, for messages. `n_jobs` is as in GaussianMixture.
    If these rows are a part of larger data, `start` is the number of the first.
    """

    lazy = False  # whether the rows are elsewhere, as a Dask array's are

    def __init__(
        self,
        X: Any,
        weights: Any = None,
        names: Sequence[object] | None = None,
        n_jobs: int | None = 1,
        start: int = 0,
    ) -> None:
        self.X, self.weights, self.n_jobs, self.start = X, weights, n_jobs, start
        self.n: int = X.shape[0]
        self.names = range(X.shape[1]) if names is None else names
        self.columns: Array | None = None  # those of X that are in use, if not all

    @property
    def d(self) -> int:
        return len(self.names)

    @cached_property
    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @cached_property
    def observations(self) -> float:
        """The sample size, for whatever depends on it, such as BIC or a prior.

        Weights are taken as counts of repeated rows. Weights that average under 1
        cannot be counts, and then each row of positive weight is one observation.
        """
        if self.weights is None:
            return self.n
        return max(self.total_weight, float((self.weights > 0).sum()))

    @cached_property
    def unit(self) -> float:
        """The weight of one observation."""
        return self.total_weight / self.observations

    def only(self, columns: Array) -> Self:
        """Return the same rows with fewer columns, which are picked chunk by chunk."""
        view = copy.copy(self)
        view.columns = columns if self.columns is None else self.columns[columns]
        view.names = [self.names[a] for a in columns]
        return view

    def some(self, numbers: Array, fractions: Array | None = None) -> Rows:
        """Return a copy of the rows with these numbers, or of a fraction of each."""
        weights = None if self.weights is None else self.weights[numbers]
        if fractions is not None:
            weights = fractions if weights is None else weights * fractions
        part = Rows(self.X[numbers], weights, self.names, self.n_jobs)
        part.columns = self.columns
        if fractions is not None:  # A fraction of a row is less than an observation.
            part.observations = max(part.total_weight / self.unit, 1)
        return part

    def reweighted(self, weights: Array) -> Rows:
        """Return the same rows with other weights, for the same sample size."""
        other = self.with_weights(weights)
        other.observations = self.observations
        return other

    def without(self, is_unwanted: Callable[[Array], Array]) -> Self:
        """Return the same rows, with a weight of 0 for those that a function marks.

        The function takes some rows (count, d). The rows keep their numbers. If it marks
        none that has any weight, this returns the very same object.
        """

        def weight_marked(chunk: Chunk) -> float:
            marked = is_unwanted(chunk.X)
            return float(chunk.row_weights() @ marked) if marked.any() else 0.0

        def write(chunk: Chunk, out: Array) -> None:
            out[:] = chunk.row_weights() * ~is_unwanted(chunk.X)

        if not self.fold(weight_marked):
            return self
        return self.with_weights(self.rowwise(write, 0))

    def without_empty(self) -> Self:
        """Return the rows without those whose cells are all missing.

        Such a row says nothing, so it must not count towards the sample size. If every
        row is empty they all stay, so that a fit can say which column has no values.
        """
        rest = self.without(_is_empty)
        return rest if rest.total_weight else self

    def with_weights(self, weights: Any) -> Self:
        """Return the same rows with other weights (n,), which set the sample size anew."""
        other = type(self)(self.X, weights, self.names, self.n_jobs, self.start)
        other.columns = self.columns
        return other

    def chunk(self, first: int, end: int) -> Chunk:
        """Return the rows from `first` up to `end`, in a type that the kernel reads."""
        X = self.X[first:end]
        if self.columns is not None:
            X = X[:, self.columns]
        if type(X) is not np.ndarray:  # The only subclass that gets here has a mask.
            X = X.astype(np.float64).filled(np.nan)
        elif not readable(X):
            X = X.astype(np.float64)
        weights = None if self.weights is None else self.weights[first:end]
        return Chunk(X, weights, self.start + first, self.names)

    def fold[T](
        self,
        function: Callable[[Chunk], T],
        row_cost: float = 0,
        combine: Callable[[T, T], T] = operator.iadd,
    ) -> T:
        """Return `function` of every chunk, combined in order: by default, added.

        `row_cost` is the function's nanoseconds for one row, from `rows.cost`. Leave it
        at 0 for a few NumPy operations on each cell.
        """
        size = self._chunk_size(row_cost)
        if size >= self.n:
            stop_if_interrupted()
            return function(self.chunk(0, self.n))

        def task(i: int) -> T:
            return function(self.chunk(i * size, (i + 1) * size))

        count = math.ceil(self.n / size)
        return fold_in_order(task, count, combine, thread_count(self.n_jobs))

    def _chunk_size(self, row_cost: float) -> int:
        """Return the number of rows in a chunk, for work of this cost."""
        if self.n <= BLOCK:
            return self.n
        row_cost = cost.of_reading(self.d) + (row_cost or cost.of_numpy(self.d))
        wanted = max(tuning.CHUNK_TIME / row_cost, tuning.LEAST_CHUNK_ROWS)
        allowed = max(tuning.LONGEST_CALL / row_cost, BLOCK)
        count = round(self.n / min(wanted, allowed))
        if count <= 1:
            return self.n
        count += count % 2  # Two threads can share an even number equally.
        return math.ceil(self.n / (count * BLOCK)) * BLOCK

    def for_each(self, action: Callable[[Chunk], None], row_cost: float = 0) -> None:
        """Call `action` on every chunk, for its effects."""
        self.fold(action, row_cost, _nothing)

    def rowwise(
        self,
        function: Callable[[Chunk, Array], object],
        row_cost: float,
        shape: tuple[int, ...] = (),
        dtype: type = np.float64,
    ) -> Array:
        """Return an array (n, *shape), which has a result for each row.

        `function` gets a chunk and the chunk's part of that array, which it fills.
        """
        out: Array = np.empty((self.n, *shape), dtype)

        def write(chunk: Chunk) -> None:
            first = chunk.start - self.start
            function(chunk, out[first : first + len(chunk.X)])

        self.fold(write, row_cost, _nothing)
        return out

    def require_finite(self) -> None:
        """Raise a ValueError that names the first missing or infinite cell, if any."""
        self.for_each(lambda chunk: chunk.refuse(~np.isfinite(chunk.X)))


def _is_empty(X: Array) -> Array:
    empty = np.isnan(X[:, 0])  # Complete data needs no look at its other columns.
    return np.isnan(X).all(axis=1) if empty.any() else empty


def _nothing(a: None, b: None) -> None:
    return None
