"""Points, visited a chunk at a time. A pass returns sums, and sums add.

Chunks depend on the data and the work alone, and add in order, so the number of
threads changes no bit of a result.
"""

import copy
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from . import Array, readable
from .threads import fold_in_order, thread_count

T = TypeVar("T")

LONGEST = 1e8  # nanoseconds for one call of the kernel, so that Ctrl-C is heard


class Chunk(NamedTuple):
    X: Array  # float64 or float32, with NaN for a missing cell
    weights: Array | None
    start: int  # the number of its first row
    names: Sequence[object]  # of its columns, for messages
    interrupted: threading.Event | None = None  # set by Ctrl-C, in another thread

    def parts(self, costs: Array) -> Iterator[slice]:
        """Runs of rows that are short enough, given each row's nanoseconds."""
        totals = np.cumsum(costs)
        cuts = np.searchsorted(totals, np.arange(LONGEST, totals[-1], LONGEST))
        for first, end in pairwise(sorted({0, *cuts.tolist(), len(costs)})):
            if self.interrupted and self.interrupted.is_set():
                raise InterruptedError
            yield slice(first, end)

    def row_weights(self) -> Array:
        return np.ones(len(self.X)) if self.weights is None else self.weights

    def refuse(self, bad: Array) -> None:
        """Raise for the first cell marked in `bad`, if any."""
        if bad.any():
            row, column = np.argwhere(bad)[0]
            value = str(self.X[row, column]).replace("nan", "NaN")
            raise ValueError(
                f"row {self.start + row}, column {self.names[column]!r}: "
                f"{value} is not a finite number"
            )


class Rows:
    """An n x d array in memory or mapped from a file, with optional weights."""

    lazy = False  # Results are computed when they are asked for.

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
        self.columns: Array | None = None

    @property
    def d(self) -> int:
        return len(self.names)

    def only(self, columns: Array) -> Self:
        """The same rows with fewer columns, which are picked out chunk by chunk."""
        view = copy.copy(self)
        view.columns = columns if self.columns is None else self.columns[columns]
        view.names = [self.names[a] for a in columns]
        return view

    def some(self, numbers: Array, shares: Array | None = None) -> "Rows":
        """A copy of these rows of an array, or of a share of each."""
        weights = None if self.weights is None else self.weights[numbers]
        if shares is not None:
            weights = shares if weights is None else weights * shares
        part = Rows(self.X[numbers], weights, self.names, self.n_jobs)
        if shares is not None:  # A share of a row is less than an observation.
            part.observations = max(part.total_weight / self.unit, 1)
        return part

    def chunk(self, first: int, end: int) -> Chunk:
        X = self.X[first:end]
        if self.columns is not None:
            X = X[:, self.columns]
        if type(X) is not np.ndarray:  # The only subclass that gets here has a mask.
            X = X.astype(np.float64).filled(np.nan)
        elif not readable(X):
            X = X.astype(np.float64)
        weights = None if self.weights is None else self.weights[first:end]
        return Chunk(X, weights, self.start + first, self.names)

    def fold(
        self,
        function: Callable[[Chunk], T],
        cost: float = 0,
        combine: Callable[[T, T], T] = operator.iadd,
    ) -> T:
        """Combine `function` of every chunk. `cost` is nanoseconds a row, or 0."""
        if self._is_brief(cost):
            return function(self.chunk(0, self.n))
        # Half a millisecond a chunk hides Python's share. Large models take more rows,
        # to be worth adding their sums.
        cost = cost + 0.5 * self.d if cost else 2 * self.d
        rows = min(max(5e5 / cost, 1024), max(LONGEST / cost, 128))
        count = round(self.n / rows)
        if count <= 1:
            return function(self.chunk(0, self.n))
        size = -(-self.n // ((count + count % 2) * 128)) * 128
        interrupted = threading.Event()

        def task(i: int) -> T:
            chunk = self.chunk(i * size, (i + 1) * size)
            return function(chunk._replace(interrupted=interrupted))

        threads = thread_count(self.n_jobs)
        return fold_in_order(task, -(-self.n // size), combine, threads, interrupted)

    def _is_brief(self, cost: float) -> bool:
        return self.n <= 128 or (cost + 2 * len(self.names)) * self.n < 5e5

    def each(self, action: Callable[[Chunk], None], cost: float = 0) -> None:
        self.fold(action, cost, _nothing)

    def rowwise(
        self,
        function: Callable[[Chunk, Array], object],
        cost: float,
        shape: tuple[int, ...] = (),
        dtype: type = np.float64,
    ) -> Array:
        """An array of `shape` for each row. `function` writes a chunk's part."""
        out: Array = np.empty((self.n, *shape), dtype)
        if self._is_brief(cost):
            function(self.chunk(0, self.n), out)
            return out

        def write(chunk: Chunk) -> None:
            first = chunk.start - self.start
            function(chunk, out[first : first + len(chunk.X)])

        self.each(write, cost)
        return out

    @cached_property
    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @cached_property
    def observations(self) -> float:
        """Weights are counts, unless they average under 1: then only shares."""
        if self.weights is None:
            return self.n
        return max(self.total_weight, float((self.weights > 0).sum()))

    @cached_property
    def unit(self) -> float:
        """The weight of one observation."""
        return self.total_weight / self.observations

    def require_finite(self) -> None:
        self.each(lambda chunk: chunk.refuse(~np.isfinite(chunk.X)))


def _nothing(a: None, b: None) -> None:
    return None
