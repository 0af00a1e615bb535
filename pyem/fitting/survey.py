"""A first look at the data: a bounded sample of it, and each column's scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernel import Array
from ..rows.chunks import Chunk, Rows

# Squares, and sums of many squares, must fit in a float64.
SMALLEST, LARGEST = 1e-120, 1e120


class TooFewPoints(ValueError):
    """There are more components than distinct points."""


@dataclass(frozen=True)
class Survey:
    """The sample's rows are distinct and sorted, with repeats turned into weights.

    So a fit sees no difference between repeated, weighted and reordered rows.
    """

    X: Array
    weights: Array
    whole: bool  # Nothing was left out.

    @cached_property
    def filled(self) -> Array:
        """With each missing cell at its column's median. Only starts use this."""
        missing = np.isnan(self.X)
        if not missing.any():
            return self.X
        return np.where(missing, np.nanmedian(self.X, axis=0), self.X)

    @cached_property
    def centred(self) -> Array:
        return (
            self.filled
            - np.einsum("n,nd", self.weights, self.filled) / self.weights.sum()
        )

    @cached_property
    def variances(self) -> Array:
        return (
            np.einsum("n,nd,nd->d", self.weights, self.centred, self.centred)
            / self.weights.sum()
        )

    @cached_property
    def _sorted(self) -> Array:
        """Each column's values in some rows, ascending, with any NaN last."""
        return np.sort(self.X[:: -(-len(self.X) // 1024)].T)

    @cached_property
    def _gaps(self) -> Array:
        """Between each column's distinct values, ascending, and padded with NaN."""
        gaps = np.diff(self._sorted, append=np.nan)
        return np.sort(np.where(gaps > 0, gaps, np.nan))

    @cached_property
    def spread(self) -> Array:
        """The range that each column would span if all its gaps were the median one.

        Unlike a standard deviation, it ignores the space between far-apart clusters.
        """
        gap, count = _medians(self._gaps)
        spread = gap * count
        if not spread.all():
            spread = np.where(spread > 0, spread, np.ptp(self.filled, axis=0))
        return np.where(spread > 0, spread, spread.max() or 1)

    @cached_property
    def floor(self) -> Array:
        """Variances too small to be real: tiny beside the spread, or mere rounding."""
        size = abs(_medians(self._sorted)[0]) * (self._gaps[:, 0] > 0)
        return np.maximum(1e-12 * self.spread, 1e-15 * size) ** 2

    @cached_property
    def steps(self) -> Array:
        """The grid that each column was rounded to, or 0."""
        step = self._gaps[:, 0]
        multiples = self._gaps / step[:, None]
        uneven = (abs(multiples - np.rint(multiples)) > 1e-4).any(axis=1)
        return np.where(~uneven & (step > 0), step, 0)

    def coarse_floor(self) -> Array | None:
        """A tenth of each column's usual gap, squared, if a column has few values."""
        count = np.maximum(_medians(self._gaps)[1], 1)
        if 10 * (count.min() + 1) > self._sorted.shape[1]:
            return None
        return np.maximum((0.1 * self.spread / count) ** 2, self.floor)

    def extended(self, X: Array, weights: Array) -> "Survey":
        return Survey(*_merged([(self.X, self.weights), (X, weights)]), self.whole)


def _medians(ordered: Array) -> tuple[Array, Array]:
    """Each row's middle number, or 0, and how many it has before its NaNs."""
    counts = (ordered == ordered).sum(axis=1)
    middle = ordered[np.arange(len(ordered)), (counts - 1) // 2]
    return np.where(counts > 0, middle, 0), counts


def survey(rows: Rows, k: int, size: int, rng: np.random.Generator) -> Survey:
    """Sample `size` rows from all over the data, or take all if under twice that."""
    # The sample has its own stream, so later draws are the same with or without one.
    rng = np.random.default_rng(rng.integers(2**63))
    whole = rows.n <= 2 * size
    parts = rows.fold(_everything) if whole else _draw(rows, size, rng)
    found = Survey(*_merged(parts), whole)
    if not whole and len(found.X) < k:
        more = distinct_rows(rows, k)
        found = found.extended(more, np.ones(len(more)))
    for column in np.flatnonzero(np.isnan(found.X).all(axis=0)).tolist():
        more = _rows_with_values(rows, column)
        if not len(more):
            raise ValueError(f"column {rows.names[column]!r} has no values")
        found = found.extended(more, np.ones(len(more)))
    if len(found.X) < k:
        raise TooFewPoints(
            f"cannot fit {k} components to {len(found.X)} distinct points "
            f"(n_samples={rows.n})"
        )
    too_large = abs(found.filled).max(axis=0) > LARGEST
    if too_large.any() or found.spread.min() < SMALLEST:
        column = int(too_large.argmax() if too_large.any() else found.spread.argmin())
        raise ValueError(
            f"column {rows.names[column]!r} is out of range: rescale it so that its "
            f"values are under {LARGEST:g} and differ by over {SMALLEST:g}"
        )
    return found


Parts = list[tuple[Array, Array]]  # rows and their weights


def _everything(chunk: Chunk) -> Parts:
    chunk.refuse(np.isinf(chunk.X))
    return [(chunk.X, chunk.row_weights())]


def another_sample(rows: Rows, size: int, rng: np.random.Generator) -> Rows:
    return Rows(*_stacked(_draw(rows, size, rng)), rows.names, rows.n_jobs)


def _draw(rows: Rows, size: int, rng: np.random.Generator) -> Parts:
    """Cut the total weight into `size` equal stretches, and take a row from each."""
    marks = (np.arange(size) + rng.random(size)) * (rows.total_weight / size)
    before: dict[int, float] = {}
    if rows.weights is not None:
        totals = rows.fold(lambda chunk: [(chunk.start, chunk.row_weights().sum())])
        starts, amounts = zip(*totals)
        before = dict(zip(starts, np.cumsum((0, *amounts))))

    def pick(chunk: Chunk) -> Parts:
        low = before.get(chunk.start, chunk.start)
        amount = len(chunk.X) if chunk.weights is None else chunk.weights.sum()
        here: Array = marks[slice(*np.searchsorted(marks, [low, low + amount]))] - low
        if chunk.weights is not None:
            here = np.searchsorted(np.cumsum(chunk.weights)[:-1], here, side="right")
        picked, times = np.unique(here.astype(np.intp), return_counts=True)
        X = chunk.X[picked]
        if np.isinf(X).any():
            chunk.refuse(np.isinf(chunk.X))
        return [(X, times)]

    return rows.fold(pick)


def _stacked(parts: Parts) -> tuple[Array, Array]:
    X, weights = (np.concatenate(part, dtype=np.float64) for part in zip(*parts))
    return X, weights


def _merged(parts: Parts) -> tuple[Array, Array]:
    """The distinct rows of positive weight, sorted, and the weight of each."""
    X, weights = _stacked(parts)
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    order = np.argsort(X[:, 0])
    if (np.diff(X[order, 0]) > 0).all():  # No ties, so the first column decides.
        return X[order], weights[order]
    order = np.lexsort(X.T[::-1])
    X = X[order]
    differs = (X[1:] != X[:-1]) & ~(np.isnan(X[1:]) & np.isnan(X[:-1]))
    firsts = np.flatnonzero(np.append(True, differs.any(axis=1)))
    return X[firsts], np.add.reduceat(weights[order], firsts)


def distinct_rows(rows: Rows, most: int) -> Array:
    """Up to `most` distinct rows of the data."""

    def some(chunk: Chunk) -> Array:
        head = _merged([(chunk.X[: 2 * most], chunk.row_weights()[: 2 * most])])[0]
        return (head if len(head) >= most else _merged(_everything(chunk))[0])[:most]

    def union(a: Array, b: Array) -> Array:
        return _merged([(part, np.ones(len(part))) for part in (a, b)])[0][:most]

    return rows.fold(some, combine=union)


def _rows_with_values(rows: Rows, column: int) -> Array:
    def some(chunk: Chunk) -> Array:
        return chunk.X[np.isfinite(chunk.X[:, column]) & (chunk.row_weights() > 0)][:64]

    return rows.fold(some, combine=lambda a, b: np.concatenate((a, b))[:64])
