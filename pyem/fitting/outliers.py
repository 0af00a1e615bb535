"""Outliers: rows that a mixture explains far worse than it does the rest.

A start seldom lands on a few distant rows, and a subsample may not even hold them. So
after the search, `offer_components` looks for such rows in all the data and tries giving
them a component. After the fit, `find` names any that still distort the result, so that
the user can be warned.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..gaussians import Mixture, driver, passes
from ..gaussians.passes import Partition
from ..rows import Array, cost
from ..rows.chunks import Chunk, Rows
from . import evidence, initialise
from .columns import ColumnStatistics
from .groups import Groups
from .problem import Problem


class WorstRows(NamedTuple):
    """The rows with the lowest densities under some mixture, the lowest first."""

    X: Array
    weights: Array
    numbers: Array
    log_densities: Array  # each under its likeliest component


def worst_rows(mixture: Mixture, rows: Rows, limit: float = math.inf) -> WorstRows:
    """Return the worst of the rows whose log-density is under `limit`, in one pass."""
    most = tuning.MOST_WORST_ROWS

    def worst_in(chunk: Chunk) -> WorstRows:
        logs = np.empty(len(chunk.X))
        passes.run(mixture, chunk, log_density=logs, hard=True)
        low = np.flatnonzero(logs < limit)
        if chunk.weights is not None:
            low = low[chunk.weights[low] > 0]
        if len(low) > most:
            low = low[np.argpartition(logs[low], most)[:most]]
        low = low[np.argsort(logs[low])]
        weights = np.ones(len(low)) if chunk.weights is None else chunk.weights[low]
        return WorstRows(chunk.X[low], weights, chunk.start + low, logs[low])

    def worst_of(a: WorstRows, b: WorstRows) -> WorstRows:
        both = WorstRows(*map(np.concatenate, zip(a, b)))
        order = np.argsort(both.log_densities, kind="stable")[:most]
        return WorstRows(*(part[order] for part in both))

    row_cost = cost.of_e_step(mixture.structure, mixture.k, mixture.d)
    return rows.fold(worst_in, row_cost, worst_of)


def distant_rows(mixture: Mixture, rows: Rows, typical: Rows) -> tuple[WorstRows, int]:
    """Return the worst of `rows`, and how many of those are worse than chance gives.

    A row is so if its log-density is further below the lowest 1% of the `typical` rows
    than that is below their median, by a margin.
    """
    some = Rows(
        typical.X[:: 1 + typical.n // tuning.TYPICAL_ROWS], n_jobs=typical.n_jobs
    )
    logs = np.sort(passes.log_densities(mixture, some, hard=True))
    tail, median = logs[min(1 + len(logs) // 100, len(logs) - 1)], logs[len(logs) // 2]
    worst = worst_rows(mixture, rows, tail)
    threshold = tail - (median - tail) - tuning.DISTANT_MARGIN
    return worst, int(np.searchsorted(worst.log_densities, threshold))


# After the search


def offer_components(
    problem: Problem, best: Mixture
) -> tuple[Mixture, WorstRows | None]:
    """Move components of the `best` mixture to distant rows, while the evidence rises.

    Returns the resulting mixture, and its worst rows if they are known.
    """
    settings, rows = problem.settings, problem.rows
    if settings.noise and "weights" not in settings.fixed:
        # Noise will take such rows, provided that the subsample left it some weight.
        most = 1 - 1 / max(rows.observations, 2)
        return best.replace(best.weights * min(1, most / best.weights.sum())), None
    user_placed = settings.given.means is not None or settings.allowed is not None
    if settings.noise or settings.k == 1 or user_placed:
        return best, None

    subsample, best_evidence = problem.subsample, None
    worst: WorstRows | None = None
    for _ in range(settings.k):
        worst, count = distant_rows(best, rows, problem.subsample.rows)
        if not count:
            break
        subsample = subsample.extended(worst.X[:count], worst.weights[:count])
        extended = replace(
            problem, partitioner=replace(problem.partitioner, subsample=subsample)
        )
        rival = _with_component_at(extended, best, worst.X[0])
        if best_evidence is None:
            best_evidence = _evidence(problem, best)
        rival_evidence = _evidence(problem, rival)
        margin = evidence.margin(problem.rows_for_evidence.observations)
        if rival_evidence < best_evidence + margin:
            break
        best, best_evidence, worst = rival, rival_evidence, None
    return best, worst


def _with_component_at(problem: Problem, mixture: Mixture, row: Array) -> Mixture:
    """Give the spare component only this row (d,) of the subsample, and run EM on that."""
    rows, k = problem.subsample.rows, mixture.k
    spare = _least_needed(mixture, rows)
    others = mixture.replace(
        np.where(np.arange(k) == spare, 0, mixture.weights) + 1e-300
    )
    labels = passes.labels(others, rows)
    labels[(np.isnan(row) | (row == rows.X)).all(axis=1)] = spare
    partition = Partition.of(labels, k, problem.partitioner.rows.X)
    start = initialise.from_partitions(problem, [partition])[0]
    objective = problem.penalised_likelihood(rows, start)
    steps = min(tuning.FURTHER_STEPS, problem.settings.stopping.max_iter)
    return driver.run_one(objective, start, steps, problem.short_run_tol).mixture


def _least_needed(mixture: Mixture, rows: Rows) -> int:
    """Return the component that is least sure of its rows, so others can take them."""

    def summarise(chunk: Chunk) -> Array:
        r = np.empty((len(chunk.X), mixture.k))
        passes.run(mixture, chunk, responsibilities=r)
        return np.einsum("n,pnk->pk", chunk.row_weights(), [r, r**2])

    row_cost = mixture.row_cost + cost.of_numpy(6 * mixture.k)
    counts, squares = rows.fold(summarise, row_cost) + 1e-9
    return int(np.argmin(squares / counts))


def _evidence(problem: Problem, mixture: Mixture) -> float:
    """Return the evidence on all the rows, after one step that lets it adapt to them."""
    stepped = Groups.of_mixture(problem, mixture).mixture()
    objective = problem.penalised_likelihood(problem.rows_for_evidence, stepped)
    iterate = driver.run_batch(objective, stepped[None], max_steps=0, tol=0)
    return evidence.score(problem, objective, iterate).evidence.item()


# After the fit


class Outliers(NamedTuple):
    numbers: Array  # of the rows, sorted
    components: list[int]  # that they are in


def find(
    mixture: Mixture, columns: ColumnStatistics, worst: WorstRows | None = None
) -> Outliers:
    """Return the rows that stretch a cluster, or that take up a component.

    Such a row is, in some column, both beyond chance for its cluster and well outside
    that column's spread. Either the likes of it make most of that cluster's variance,
    or it sits in a component too small to be a cluster. Passing `worst` saves a pass.
    """
    rows, none = columns.rows, Outliers(np.empty(0, int), [])
    sizes = mixture.weights * min(rows.n, rows.observations)
    is_cluster = sizes > tuning.MOST_ROWS_IN_NO_CLUSTER
    if not is_cluster.any() or mixture.box is not None:
        return none
    clusters = mixture.replace(mixture.weights * is_cluster)
    if worst is None or not is_cluster.all():
        worst = worst_rows(clusters, rows)
    if not len(worst.X):
        return none
    suspects = Rows(worst.X.astype(float))
    nearest = passes.labels(clusters, suspects)
    squares = np.square(suspects.X - mixture.means[nearest])
    outside = squares > (tuning.OUTLIER_SPREADS * columns.spread) ** 2
    if not outside.any():
        return none

    variances = mixture.structure.diagonal(mixture.covariances)
    variances = np.broadcast_to(variances, mixture.means.shape)
    z2 = squares / (variances[nearest] + columns.quantisation)
    # The largest of n squared normal deviates is about 2 ln n. But a row is part of its
    # own cluster's variance, so its z^2 cannot exceed that cluster's number of rows.
    by_chance = 2 * math.log(rows.n) + tuning.OUTLIER_MARGIN
    z2 = np.where(
        outside & (z2 > np.minimum(by_chance, sizes[nearest, None] / 2)), z2, 0
    )
    explained = np.zeros(mixture.means.shape)  # each variance's share, times its weight
    np.add.at(explained, nearest, z2 * worst.weights[:, None] / rows.total_weight)
    stretched = explained > tuning.OUTLIER_VARIANCE_SHARE * mixture.weights[:, None]
    own = passes.labels(mixture, suspects)
    is_outlier = ((z2 > 0) & (stretched[nearest] | ~is_cluster[own, None])).any(axis=1)
    return Outliers(np.sort(worst.numbers[is_outlier]), own[is_outlier].tolist())
