"""Points, visited a chunk at a time. A pass returns sums, and sums add.

Chunks depend on the data and the work alone, and add in order, so the number of
threads changes no bit of a result.
"""

import copy
import operator
import os
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from .._kernel import Array, readable

T = TypeVar("T")


class Chunk(NamedTuple):
    X: Array  # float64 or float32, with NaN for a missing cell
    weights: Array | None
    start: int  # the number of its first row
    names: Sequence[object]  # of its columns, for messages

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
        view.columns, view.names = columns, [self.names[a] for a in columns]
        return view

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
        if self.n <= 256:
            return function(self.chunk(0, self.n))
        # Half a millisecond a chunk hides Python's share. Large models take more rows,
        # to be worth adding their sums, but stop at 0.1 s so that Ctrl-C is heard.
        cost = cost + 0.5 * self.d if cost else 2 * self.d
        rows = min(max(5e5 / cost, 1024), max(1e8 / cost, 256))
        count = round(self.n / rows)
        if count <= 1:
            return function(self.chunk(0, self.n))
        size = -(-self.n // ((count + count % 2) * 128)) * 128
        return fold_in_order(
            lambda i: function(self.chunk(i * size, (i + 1) * size)),
            -(-self.n // size),
            combine,
            thread_count(self.n_jobs),
        )

    def each(self, action: Callable[[Chunk], None], cost: float = 0) -> None:
        self.fold(action, cost, lambda a, b: None)

    def rowwise(
        self,
        function: Callable[[Chunk, Array], object],
        cost: float,
        shape: tuple[int, ...] = (),
        dtype: type = np.float64,
    ) -> Array:
        """An array of `shape` for each row. `function` writes a chunk's part."""
        out: Array = np.empty((self.n, *shape), dtype)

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

    def require_finite(self) -> None:
        self.each(lambda chunk: chunk.refuse(~np.isfinite(chunk.X)))


def thread_count(n_jobs: int | None) -> int:
    """None: the CPUs we may use, up to OMP_NUM_THREADS. -1: all; -2: all but one."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    if hasattr(os, "sched_getaffinity"):
        cpus = len(os.sched_getaffinity(0))
    else:
        cpus = os.cpu_count() or 1
    if n_jobs is not None:
        return max(1, cpus + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cpus, int(limit) or cpus) if limit.isdecimal() else cpus


def fold_in_order(
    task: Callable[[int], T], count: int, combine: Callable[[T, T], T], threads: int
) -> T:
    """combine(combine(task(0), task(1)), task(2))..., with the tasks on threads.

    The threads live for this call only, which makes it safe after `fork`. The caller
    is one of them: a pool's idle caller would wake, and take the GIL, for every chunk.
    """
    indices, lock = iter(range(count)), threading.Lock()
    waiting: dict[int, T] = {}
    failures: dict[int, BaseException] = {}
    total: list[T] = []
    added = 0

    def work() -> None:
        nonlocal added
        index = -1
        try:
            while not failures and (index := next(indices, -1)) >= 0:
                waiting[index] = task(index)
                with lock:
                    while added in waiting:
                        part = waiting.pop(added)
                        total[:] = [combine(total[0], part) if total else part]
                        added += 1
        except BaseException as error:
            failures[index] = error

    helpers = [threading.Thread(target=work) for _ in range(min(threads, count) - 1)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[min(failures)]
    return total[0]
