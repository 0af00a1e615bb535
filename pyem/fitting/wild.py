"""Rows that a mixture explains far worse than the rest."""

import math
from typing import NamedTuple

import numpy as np

from ..gaussians import Mixture
from ..rows import Array
from ..rows.chunks import Chunk, Rows
from .survey import Survey

MOST = 256  # rows kept from a pass
HANDFUL = 5  # rows. A component with no more than this is no cluster.


class Found(NamedTuple):
    X: Array
    weights: Array
    numbers: Array
    logs: Array  # their log-densities, the lowest first


def worst(rows: Rows, mixture: Mixture, limit: float) -> Found:
    """The rows with the lowest log-densities, of those under `limit`."""

    def find(chunk: Chunk) -> Found:
        logs = np.empty(len(chunk.X))
        mixture.run(chunk, log_density=logs, hard=True)
        low = np.flatnonzero(logs < limit)
        if chunk.weights is not None:
            low = low[chunk.weights[low] > 0]
        if len(low) > MOST:
            low = low[np.argpartition(logs[low], MOST)[:MOST]]
        low = low[np.argsort(logs[low])]
        weights = np.ones(len(low)) if chunk.weights is None else chunk.weights[low]
        return Found(chunk.X[low], weights, chunk.start + low, logs[low])

    def lowest(*parts: Found) -> Found:
        found = [np.concatenate(part) for part in zip(*parts)]
        order = np.argsort(found[-1], kind="stable")[:MOST]
        return Found(*(part[order] for part in found))

    return rows.fold(find, mixture.cost / 2, lowest)


def strays(rows: Rows, sample: Rows, mixture: Mixture) -> tuple[Found, int]:
    """The worst rows, and how many of them are worse than chance would give.

    Those are further beyond the sample's last 1% than that is beyond its median.
    """
    some = Rows(sample.X[:: 1 + sample.n // 2048], n_jobs=sample.n_jobs)
    logs = np.sort(mixture.each("log_density", some, hard=True))
    tail, median = logs[min(1 + len(logs) // 100, len(logs) - 1)], logs[len(logs) // 2]
    found = worst(rows, mixture, tail)
    return found, int(np.searchsorted(found.logs, 2 * tail - median - 15))


def wild_rows(
    mixture: Mixture, survey: Survey, found: Found | None
) -> tuple[Array, Array]:
    """The numbers of the rows that stretch a cluster or sit apart; their components.

    Such a row is beyond chance in some column, and well outside that column's spread.
    Either the likes of it make most of a cluster's variance, or they join no cluster.
    `found` has the rows that were explained worst, if they are known.
    """
    rows, form, none = survey.rows, mixture.form, np.empty(0, int)
    sizes = mixture.weights * min(rows.n, rows.observations)
    real = sizes > HANDFUL
    if not real.any() or mixture.box is not None:
        return none, none
    clusters = mixture.replace(weights=mixture.weights * real)
    if found is None or not real.all():
        found = worst(rows, clusters, math.inf)
    if not len(found.X):
        return none, none
    suspects = Rows(found.X.astype(float))
    nearest = clusters.each("labels", suspects)
    squares = np.square(suspects.X - mixture.means[nearest])
    if not (outside := squares > 9 * survey.spread**2).any():
        return none, none
    variances = np.broadcast_to(form.diagonal(mixture.covariances), mixture.means.shape)
    z2 = squares / (variances[nearest] + survey.resolution)
    # In a small cluster, no row's z2 can exceed the number of rows.
    chance = np.minimum(2 * math.log(rows.n) + 10, sizes[nearest, None] / 2)
    z2 = np.where(outside & (z2 > chance), z2, 0)
    own, shares = mixture.each("labels", suspects), np.zeros(mixture.means.shape)
    np.add.at(shares, nearest, z2 * found.weights[:, None] / rows.total_weight)
    stretched = shares > 2 / 3 * mixture.weights[:, None]
    wild = ((z2 > 0) & (stretched[nearest] | ~real[own, None])).any(axis=1)
    return np.sort(found.numbers[wild]), own[wild]
