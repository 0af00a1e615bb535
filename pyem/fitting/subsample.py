"""Subsamples of the rows, of a size that does not grow with the data.

Choosing a start needs only enough rows to estimate each component, so the search runs
on a subsample, and only the final fit reads everything. Rows are drawn chunk by chunk
where they lie, so this works on memory maps and on Dask.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..rows import Array
from ..rows.chunks import Chunk, Rows


class TooFewPoints(ValueError):
    """There are more components than distinct points."""


@dataclass(frozen=True)
class Subsample:
    """Distinct rows in sorted order, with any repeats turned into weights.

    If it has all the rows, a search therefore sees no difference between rows that are
    repeated, weighted or reordered. A large table's rows are drawn by their places.
    """

    source: Rows
    X: Array  # (count, d), in float64
    weights: Array  # (count,), in observations
    whole: bool  # whether it has every row of the source

    @classmethod
    def take(cls, rows: Rows, size: int, k: int, seed: int) -> Subsample:
        """Draw `size` rows, or take them all if there are at most twice that many.

        The result has at least k distinct rows, or else TooFewPoints is raised.
        """
        if rows.n <= 2 * size:
            X, weights = _distinct(*_stacked(rows.fold(_whole_chunk)))
            subsample = cls(rows, X, weights / rows.unit, True)
        else:
            subsample = cls(
                rows, *_distinct(draw(rows, size, seed), np.ones(size)), False
            )
        if len(subsample.X) < k:
            more = distinct_rows(rows, k)
            subsample = subsample.extended(more, np.full(len(more), rows.unit))
        if len(subsample.X) < k:
            raise TooFewPoints(
                f"cannot fit {k} components to {len(subsample.X)} distinct points "
                f"(n_samples={rows.n})"
            )
        discount = _discount_for_copies(subsample.X, subsample.weights)
        return replace(subsample, weights=subsample.weights * discount)

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.X, self.weights, self.source.names, self.source.n_jobs)

    def extended(self, X: Array, weights: Array) -> Subsample:
        """Return it with more of the source's rows, which have these weights there."""
        if self.whole:
            return self
        weights = weights * (self.weights.sum() / self.source.total_weight)
        both = _stacked([(self.X, self.weights), (X, weights)])
        return Subsample(self.source, *_distinct(*both), False)


def draw(rows: Rows, size: int, seed: int) -> Array:
    """Return (size, d) rows, drawn in proportion to their weights.

    The draw is stratified: the total weight is cut into `size` equal stretches, and one
    row comes from each. So sorted data is covered evenly.
    """
    places = np.arange(size) + np.random.default_rng(seed).random(size)
    places *= rows.total_weight / size
    weight_before: dict[int, float] = {}  # each chunk, by the number of its first row
    if rows.weights is not None:
        totals = rows.fold(lambda chunk: [(chunk.start, chunk.row_weights().sum())])
        starts, amounts = zip(*totals)
        weight_before = dict(zip(starts, np.cumsum((0, *amounts))))

    def pick(chunk: Chunk) -> list[Array]:
        low = weight_before.get(chunk.start, chunk.start)
        amount = len(chunk.X) if chunk.weights is None else chunk.weights.sum()
        here: Array = places[slice(*np.searchsorted(places, [low, low + amount]))] - low
        if chunk.weights is not None:
            here = np.searchsorted(np.cumsum(chunk.weights)[:-1], here, side="right")
        X = chunk.X[here.astype(np.intp)]
        if np.isinf(X).any():
            chunk.refuse(np.isinf(chunk.X))
        return [X]

    return np.concatenate(rows.fold(pick), dtype=np.float64)


def distinct_rows(rows: Rows, most: int) -> Array:
    """Return `most` distinct rows of the data, or all of them if there are fewer."""

    def some(chunk: Chunk) -> Array:
        found = _distinct(chunk.X[: 2 * most], chunk.row_weights()[: 2 * most])[0]
        if len(found) < most:  # The first few rows nearly always suffice.
            found = _distinct(*_whole_chunk(chunk)[0])[0]
        return found[:most]

    def union(a: Array, b: Array) -> Array:
        return _distinct(np.concatenate((a, b)), np.ones(len(a) + len(b)))[0][:most]

    return rows.fold(some, combine=union)


def _discount_for_copies(X: Array, weights: Array) -> float:
    """Return what a unit of these distinct rows' weight is worth as evidence, up to 1.

    Rows repeat by chance only where the columns' values have few combinations. Other
    repeats are copies, which would make a chance pattern in a few rows look certain.
    """
    total = weights.sum()
    if total <= len(X):
        return 1
    chance = 1.0  # that two rows are equal, if the columns were independent and uniform
    for column in X.T:
        if chance * total > 1e-17:  # Otherwise it is already too small to matter.
            chance /= 1 + np.count_nonzero(np.diff(np.sort(column)) > 0)
    return min(1, len(X) * (1 / total + chance))


def _whole_chunk(chunk: Chunk) -> list[tuple[Array, Array]]:
    chunk.refuse(np.isinf(chunk.X))
    return [(chunk.X, chunk.row_weights())]


def _stacked(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Join some pairs of rows and weights into one pair."""
    X, weights = (np.concatenate(part, dtype=np.float64) for part in zip(*parts))
    return X, weights


def _distinct(X: Array, weights: Array) -> tuple[Array, Array]:
    """Return the distinct rows of positive weight, sorted, and each one's total weight.

    Sorting by every column is slow, so it is done only for rows that tie in the first.
    """
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    order = np.argsort(X[:, 0])
    ordered = X.take(order, axis=0)
    ties = np.flatnonzero(~(np.diff(ordered[:, 0]) > 0))  # each with the row after it
    if not (ordered[ties] == ordered[ties + 1]).all():
        tied = np.union1d(ties, ties + 1)
        order[tied] = order[tied][np.lexsort(ordered[tied].T[::-1])]
        ordered[tied] = X[order[tied]]
        before, after = ordered[ties], ordered[ties + 1]
        same = (before == after) | (np.isnan(before) & np.isnan(after))
        ties = ties[same.all(axis=1)]
    if not ties.size:
        return ordered, weights[order]
    firsts = np.delete(np.arange(len(X)), ties + 1)
    return ordered.take(firsts, axis=0), np.add.reduceat(weights[order], firsts)
