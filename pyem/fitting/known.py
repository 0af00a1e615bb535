"""Rows whose components are known, or known to be among a few.

Each row is `allowed` a range of components: its first, and one past its last. The
E-step gives the others a posterior of 0, and nothing else about EM changes.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..gaussians import Mixture
from ..rows import Array, arrays
from ..rows.chunks import Chunk, Rows
from .matching import assignment
from .plan import Plan
from .sample import Sample

STRESS = 9  # To draw a start to them, the labelled rows weigh this many times the rest,
PULLS = 4  # for this many steps.


def allowed(labels: Any, n: int, k: int) -> Array | None:
    """From a user's component numbers, of which -1 and NaN are unknown."""
    if labels is None:
        return None
    if np.asarray(labels).dtype.kind in "US":
        raise ValueError(
            "labels must be components' numbers. For named classes, use "
            "MixtureClassifier"
        )
    numbers = np.ma.filled(arrays.as_numbers(labels, "labels").astype(float), -1)
    if numbers.shape != (n,):
        raise ValueError(f"labels needs the shape ({n},), not {numbers.shape}")
    numbers[np.isnan(numbers)] = -1
    for row in np.flatnonzero(~np.isin(numbers, np.arange(-1, k)))[:1].tolist():
        raise ValueError(
            f"labels, row {row}: {numbers[row]:g} is not a component from 0 "
            f"to {k - 1}, or -1 for unknown"
        )
    return ranges(numbers.astype(np.int64), [1] * k) if numbers.max() >= 0 else None


def ranges(groups: Array, sizes: list[int]) -> Array:
    """Each group has so many components, in order. Group -1 has all, and any noise."""
    ends = np.cumsum(sizes)
    return np.array([*zip(ends - sizes, ends), (0, ends[-1] + 1)], np.int64)[groups]


@dataclass(frozen=True)
class Rehearsal:
    """What a search runs on: some labelled rows, then the sample for the others."""

    rows: Rows
    allowed: Array
    count: int  # of labelled rows

    @classmethod
    def of(cls, rows: Rows, allowed: Array, sample: Sample, plan: Plan) -> Self:
        labelled = np.flatnonzero(allowed[:, 1] <= plan.k)
        # Each group gets its turn, however rare it is.
        labelled = plan.rng.permutation(labelled)
        most = max(50, len(sample.X))
        numbers = np.sort(
            np.concatenate(
                [
                    labelled[allowed[labelled, 0] == j][:most]
                    for j in np.unique(allowed[labelled, 0])
                ]
            )
        )

        def pick(chunk: Chunk) -> list[tuple[Array, Array]]:
            ends = np.searchsorted(numbers, [chunk.start, chunk.start + len(chunk.X)])
            own = numbers[slice(*ends)] - chunk.start
            return [(chunk.X[own], chunk.row_weights()[own] / rows.unit)]

        others = sample.X, sample.weights * (1 - len(labelled) / rows.n)
        X, weights = map(np.concatenate, zip(*rows.fold(pick), others))
        free = ranges(np.full(len(sample.X), -1), [plan.k])
        joined = Rows(X, weights, rows.names, rows.n_jobs)
        return cls(joined, np.concatenate((allowed[numbers], free)), len(numbers))

    @property
    def stressed(self) -> Rows:
        labelled, others = np.split(self.rows.weights, [self.count])
        times = max(1, STRESS * others.sum() / labelled.sum()) if labelled.any() else 1
        return Rows(
            self.rows.X, np.append(labelled * times, others), n_jobs=self.rows.n_jobs
        )

    def matched(self, start: Mixture) -> Mixture:
        """Renumbered, to put most labelled rows in components that they may be in."""
        shares = start.each("posteriors", Rows(self.rows.X[: self.count]))[:, : start.k]
        shares *= self.rows.weights[: self.count, None]
        gains = np.zeros((start.k + 1, start.k))
        for ends, sign in zip(self.allowed[: self.count].T, (1, -1)):
            np.add.at(gains, ends, sign * shares)
        return start.reordered(assignment(-gains.cumsum(axis=0)[:-1]))
