"""Rows in a Dask array, which may be spread over many machines.

A pass becomes one Dask task for each block of the array. The task runs where its block
is, so only the model's parameters and the block's sums cross the network. This module
is imported only when a user passes a Dask array, so Dask need not be installed.
"""

import copy
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from . import Array
from .arrays import as_matrix, as_numbers, as_weights, column_names, is_dask
from .chunks import Chunk, Rows


class DaskRows(Rows):
    """Rows whose `fold` runs on Dask's scheduler, and whose `rowwise` is lazy."""

    lazy = True

    @classmethod
    def of(cls, X: Any, sample_weight: Any) -> Self:
        """Check a Dask array or data frame, and cut its weights into the same blocks."""
        names = column_names(X)
        X = as_matrix(_sized(X), lazy=True).rechunk({1: -1})
        if is_dask(sample_weight):
            # As in memory, a masked weight becomes one that is refused.
            sample_weight = da.ma.filled(_sized(sample_weight).astype(np.float64), -1)
        weights = as_weights(sample_weight, len(X), lazy=True)
        rows = cls(X, None, names, n_jobs=None)
        return rows if weights is None else rows.with_weights(weights)

    def with_weights(self, weights: Any) -> Self:
        """Do as `Rows.with_weights` does, and cut the weights into the rows' blocks."""
        return super().with_weights(da.asarray(weights).rechunk((self.X.chunks[0],)))

    @functools.cached_property
    def _blocks(self) -> list[tuple[int, tuple[Any, Any, int]]]:
        """The size, and the (X, weights, start), of each block that has rows."""
        sizes = self.X.chunks[0]
        weights = (
            [None] * len(sizes) if self.weights is None else self.weights.to_delayed()
        )
        starts = np.cumsum((0, *sizes)).tolist()
        blocks = zip(self.X.to_delayed().ravel(), weights, starts)
        return [(size, block) for size, block in zip(sizes, blocks) if size]

    def _map(self, method: str, *arguments: Any) -> list[Any]:
        """Return a delayed call of a method of `Rows` for each block."""
        job = dask.delayed(_Job(self.columns, self.names, method, arguments))
        return [job(*block) for _, block in self._blocks]

    def fold[T](
        self,
        function: Callable[[Chunk], T],
        row_cost: float = 0,
        combine: Callable[[T, T], T] = operator.iadd,
    ) -> T:
        """Do as `Rows.fold` does. The blocks' results are combined 16 at a time."""
        parts = self._map("fold", function, row_cost, combine)
        while len(parts) > 1:
            groups = (parts[i : i + 16] for i in range(0, len(parts), 16))
            parts = [dask.delayed(_reduce)(combine, *group) for group in groups]
        return copy.deepcopy(parts[0].compute())  # Arrays off a network are unaligned.

    def rowwise(
        self,
        function: Callable[[Chunk, Array], object],
        row_cost: float,
        shape: tuple[int, ...] = (),
        dtype: type = np.float64,
    ) -> Any:
        """Do as `Rows.rowwise` does, but return a Dask array that is not computed."""
        parts = zip(
            self._map("rowwise", function, row_cost, shape, dtype), self._blocks
        )
        return da.concatenate(
            [da.from_delayed(part, (size, *shape), dtype) for part, (size, _) in parts]
        )


def _sized(X: Any) -> Any:
    """Return X as an array whose blocks' sizes are known, as a filter's are not."""
    if hasattr(X, "to_dask_array"):
        for name in X.columns if X.ndim == 2 else ():
            if X.dtypes[name].kind not in "fiub":
                raise ValueError(f"X's column {name!r} must hold numbers")
        X = X.astype(np.float64).to_dask_array()
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X


@dataclass
class _Job:
    """Calls a method of `Rows` on one block, in the worker that holds the block."""

    columns: Array | None
    names: Sequence[object]
    method: str
    arguments: tuple[Any, ...]

    def __call__(self, X: Any, weights: Array | None, start: int) -> Any:
        if weights is not None:
            weights = np.require(weights, requirements=["C", "A"])
        # One thread: Dask already gives each core a task.
        rows = Rows(as_numbers(X, "X"), weights, n_jobs=1, start=start)
        if self.columns is not None:
            rows = rows.only(self.columns)
        rows.names = self.names
        return getattr(rows, self.method)(*self.arguments)


def _reduce[T](combine: Callable[[T, T], T], first: T, *others: T) -> T:
    # `combine` may work in place, and Dask may need `first` again if a worker is lost.
    return functools.reduce(combine, others, copy.deepcopy(first))
