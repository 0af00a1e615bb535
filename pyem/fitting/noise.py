"""The noise component: where its box lies, what it costs, and which rows it takes.

Noise is uniform in a box, as in mclust (Banfield and Raftery, 1993). There the box holds
all the data, so one huge value would spread the noise too thinly to take any other row.
Here the box leaves such values outside, where the noise has a tail that takes them.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..gaussians import Mixture, passes
from ..rows import Array
from ..rows.chunks import Chunk, Rows

MOST_NAMED = 1000  # The numbers of only so many rows are reported.


def bounding_box(rows: Rows, some: Array) -> Array:
    """Return each column's least and greatest value, (2, d), leaving out outliers.

    The box begins as the middle nine tenths of `some` (count, d) of the rows. It then
    grows to hold the values within its reach, until it reaches no more.
    """
    ordered = np.sort(some.T)  # NaN comes last.
    counts = np.maximum((ordered == ordered).sum(axis=1), 1)
    trim = np.where(counts > 4, 1 + counts // 20, 0)
    box = ordered[np.arange(rows.d), [trim, counts - 1 - trim]]
    for where in Rows(some), rows:
        for _ in range(tuning.BOX_GROWTHS):
            before, box = box, within_reach(box, where)
            if np.array_equal(before, box):
                break
    return box


def within_reach(box: Array, rows: Rows) -> Array:
    """Return the lows and highs, (2, d), of the values that are near enough to a box."""
    width = np.where(box[1] > box[0], box[1] - box[0], np.inf)
    fences = np.nan_to_num(box) + np.outer([-tuning.BOX_REACH, tuning.BOX_REACH], width)
    return rows.fold(partial(_extent, fences), combine=union)


def _extent(fences: Array, chunk: Chunk) -> Array:
    inside = (fences[0] <= chunk.X) & (fences[1] >= chunk.X)
    if chunk.weights is not None:
        inside &= chunk.weights[:, None] > 0
    low = np.min(chunk.X, 0, initial=np.inf, where=inside)
    high = np.max(chunk.X, 0, initial=-np.inf, where=inside)
    return np.array((low, high), float)


def outside(box: Array, X: Array) -> Array:
    """Return whether each row of X (..., d) has a value outside a box (2, d)."""
    return ((box[0] > X) | (box[1] < X)).any(axis=-1)


def union(a: Array, b: Array) -> Array:
    """Return the smallest box that holds two others."""
    return np.array((np.minimum(a[0], b[0]), np.maximum(a[1], b[1])))


def box_penalty(mixture: Mixture, rows: Rows) -> float:
    """Return what the box's 2d sides add to BIC, given that the data chose them.

    m rows of noise fix each side to one part in m, which costs 2 ln m. Without this,
    noise would gain by taking the tails of clean clusters in many columns.
    """
    return 4 * mixture.d * math.log(max(mixture.noise_weight * rows.observations, 1))


class NoiseRows(NamedTuple):
    """The rows whose likeliest component is the noise."""

    total: int
    first: list[int]  # the numbers of the first MOST_NAMED
    outliers: list[int]  # the same, of those outside the box
    outlier_weight: float  # of all those outside the box

    def joined(self, later: NoiseRows) -> NoiseRows:
        return NoiseRows(
            self.total + later.total,
            (self.first + later.first)[:MOST_NAMED],
            (self.outliers + later.outliers)[:MOST_NAMED],
            self.outlier_weight + later.outlier_weight,
        )


def noise_rows(mixture: Mixture, rows: Rows) -> NoiseRows:
    """Return the rows that the mixture's noise takes, which are none if it has none."""
    if mixture.box is None:
        return NoiseRows(0, [], [], 0)
    box = mixture.box

    def find(chunk: Chunk) -> NoiseRows:
        labels, weights = np.empty(len(chunk.X), np.int64), chunk.row_weights()
        passes.run(mixture, chunk, labels=labels)
        taken = np.flatnonzero((labels < 0) & (weights > 0))
        outliers = taken[outside(box, chunk.X[taken])]
        return NoiseRows(
            len(taken),
            (chunk.start + taken[:MOST_NAMED]).tolist(),
            (chunk.start + outliers[:MOST_NAMED]).tolist(),
            float(weights[outliers].sum()),
        )

    return rows.fold(find, mixture.row_cost, NoiseRows.joined)


def holds_a_cluster(mixture: Mixture, rows: Rows, filled: Array) -> bool:
    """Return whether the noise's rows look like neither outliers nor an even background.

    A criterion cannot tell. Noise has only two parameters, so it is a cheap way to cover
    any wide group, or the corners that a poor shape misses. `rows` is a subsample, and
    `filled` (n, d) is the same with its missing cells filled in.
    """
    if mixture.box is None:
        return False
    low, high = mixture.box
    inside = ~outside(mixture.box, filled)  # The rest are outliers.
    responsibilities = passes.responsibilities(mixture, rows)[inside, -1]
    weights = rows.weights[inside] * responsibilities
    count = weights.sum()
    if count <= tuning.MOST_ROWS_IN_NO_CLUSTER:
        return False
    # In these units, an even background has the mean 0 and the identity for covariance.
    Z = (filled[inside] - (low + high) / 2) * (math.sqrt(12) / (high - low))

    if count <= tuning.MOST_OUTLIER_SHARE * rows.total_weight:
        # Outliers need not be even, but they must be scattered in some column.
        taken = Z[responsibilities > 0.5]
        if len(taken) <= tuning.MOST_ROWS_IN_NO_CLUSTER:
            return False
        return bool(taken.std(axis=0).max() < tuning.LEAST_OUTLIER_SCATTER)

    mean = np.einsum("n,nd", weights, Z) / count
    covariance = passes.second_moments(Rows(Z - mean, weights / count))[0]
    # Each column's mean must be near 0, and its variance near 1. Those 2d estimates each
    # have a standard error of about 1 / sqrt(count). By chance, the largest of their
    # errors seldom exceeds sqrt(2 ln 2d + 4) standard errors.
    unevenness = max(abs(mean).max(), abs(covariance.diagonal() - 1).max())
    by_chance = math.sqrt((2 * math.log(2 * mixture.d) + 4) / count)
    if unevenness > math.hypot(tuning.MOST_UNEVENNESS, by_chance):
        return True
    # And its columns must be uncorrelated. Chance alone makes the sigma of the widest
    # direction about 1 + sqrt(d / count), give or take half of 1 / sqrt(count).
    widest = math.sqrt(np.linalg.eigvalsh(covariance)[-1])
    excess = widest - 1 - math.sqrt(mixture.d / count)
    return excess > math.hypot(tuning.MOST_EXCESS_SIGMA, 1.5 / math.sqrt(count))
