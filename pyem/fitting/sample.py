"""Bounded samples of the rows, drawn where they lie."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..rows import Array
from ..rows.chunks import Chunk, Rows

Parts = list[tuple[Array, Array]]  # rows and their weights


class TooFewPoints(ValueError):
    """There are more components than distinct points."""


@dataclass(frozen=True)
class Sample:
    """Its rows are distinct and sorted, with repeats turned into weights.

    So a fit sees no difference between repeated, weighted and reordered rows.
    """

    of: Rows
    X: Array
    weights: Array  # in observations
    whole: bool  # Nothing was left out.

    @classmethod
    def take(cls, rows: Rows, size: int, k: int, rng: np.random.Generator) -> "Sample":
        """`size` rows, or all if under twice that, with at least k distinct."""
        # It has its own stream, so later draws are the same with or without a sample.
        seed = rng.integers(2**63)
        if rows.n <= 2 * size:
            X, weights = _merged(*_stacked(rows.fold(_everything)))
            sample = cls(rows, X, weights / rows.unit, True)
        else:
            sample = cls(rows, *_merged(draw(rows, size, seed), np.ones(size)), False)
        if len(sample.X) < k:
            more = distinct_rows(rows, k)
            sample = sample.extended(more, np.full(len(more), rows.unit))
        if len(sample.X) < k:
            raise TooFewPoints(
                f"cannot fit {k} components to {len(sample.X)} distinct points "
                f"(n_samples={rows.n})"
            )
        return replace(
            sample, weights=sample.weights * _worth(sample.X, sample.weights)
        )

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.X, self.weights, self.of.names, self.of.n_jobs)

    def extended(self, X: Array, weights: Array) -> "Sample":
        """With more of the data's rows, which have these weights there."""
        if self.whole:
            return self
        weights = weights * (self.weights.sum() / self.of.total_weight)
        return Sample(
            self.of, *_merged(*_stacked([(self.X, self.weights), (X, weights)])), False
        )


def draw(rows: Rows, size: int, seed: int | np.integer) -> Array:
    """Cut the total weight into `size` equal stretches, and take a row from each."""
    marks = np.arange(size) + np.random.default_rng(seed).random(size)
    marks *= rows.total_weight / size
    before: dict[int, float] = {}
    if rows.weights is not None:
        totals = rows.fold(lambda chunk: [(chunk.start, chunk.row_weights().sum())])
        starts, amounts = zip(*totals)
        before = dict(zip(starts, np.cumsum((0, *amounts))))

    def pick(chunk: Chunk) -> list[Array]:
        low = before.get(chunk.start, chunk.start)
        amount = len(chunk.X) if chunk.weights is None else chunk.weights.sum()
        here: Array = marks[slice(*np.searchsorted(marks, [low, low + amount]))] - low
        if chunk.weights is not None:
            here = np.searchsorted(np.cumsum(chunk.weights)[:-1], here, side="right")
        X = chunk.X[here.astype(np.intp)]
        if np.isinf(X).any():
            chunk.refuse(np.isinf(chunk.X))
        return [X]

    return np.concatenate(rows.fold(pick), dtype=np.float64)


def distinct_rows(rows: Rows, most: int) -> Array:
    """Up to `most` distinct rows of the data."""

    def some(chunk: Chunk) -> Array:
        head = _merged(chunk.X[: 2 * most], chunk.row_weights()[: 2 * most])[0]
        return (head if len(head) >= most else _merged(*_everything(chunk)[0])[0])[
            :most
        ]

    def union(a: Array, b: Array) -> Array:
        return _merged(np.concatenate((a, b)), np.ones(len(a) + len(b)))[0][:most]

    return rows.fold(some, combine=union)


def _worth(X: Array, weights: Array) -> float:
    """What a unit of weight is worth as evidence, from 0 to 1.

    Rows repeat by chance only where the columns' values have few combinations. Other
    repeats are copies, which would make a chance pattern in a few rows look certain.
    """
    if (total := weights.sum()) <= len(X):
        return 1
    chance = 1.0
    for column in X.T:
        if chance * total > 1e-17:  # Later columns could not change the sum.
            chance /= 1 + np.count_nonzero(np.diff(np.sort(column)) > 0)
    return min(1, len(X) * (1 / total + chance))


def _everything(chunk: Chunk) -> Parts:
    chunk.refuse(np.isinf(chunk.X))
    return [(chunk.X, chunk.row_weights())]


def _stacked(parts: Parts) -> tuple[Array, Array]:
    X, weights = (np.concatenate(part, dtype=np.float64) for part in zip(*parts))
    return X, weights


def _merged(X: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct rows of positive weight, sorted, and the weight of each."""
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    order = np.argsort(X[:, 0])
    ordered = X.take(order, axis=0)
    ties = np.flatnonzero(~(np.diff(ordered[:, 0]) > 0))
    if not (
        ordered[ties] == ordered[ties + 1]
    ).all():  # The first column cannot decide.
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
