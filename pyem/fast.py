"""The functions of `pyem.reference`, on the C kernel.

They take lists or arrays. Where the reference returns a row for each point, these
return a NumPy array. Those of one point are the reference's own, since a call into C
would take longer than they do.
"""

from math import dist
from random import Random
from typing import Any

import numpy as np

from . import _kernel, reference, tuning
from .covariance import STRUCTURES
from .fitting.columns import LARGEST
from .fitting.subsample import distinct_rows
from .gaussians import Mixture, driver, passes
from .gaussians.objective import Objective
from .reference import (
    Collapse,
    Gaussian,
    Gaussians,
    Training,
    classify,
    density,
    log_density,
)
from .rows import Array
from .rows.arrays import as_dense, as_matrix, as_numbers, as_parameter, whole_number
from .rows.chunks import Rows

__all__ = [
    "Collapse",
    "Gaussian",
    "Training",
    "classify",
    "density",
    "e_step",
    "features",
    "fit",
    "initialize",
    "log_density",
    "log_likelihood",
    "m_step",
    "train_perceptron",
]


SPHERICAL = STRUCTURES["spherical"]


def initialize(points: Any, m: int, seed: int) -> list[Gaussian]:
    """Return the same m Gaussians as the reference does, from the same seed."""
    plain_lists = type(points) is list and points and type(points[0]) in (list, tuple)
    if whole_number(m, "m", 1) > 1 and plain_lists:
        # The reference would be done before the lists had become an array.
        return reference.initialize(points, m, seed)
    rows = _rows(points)
    distinct = len(distinct_rows(rows, m))
    if distinct < m:
        raise ValueError(f"cannot choose {m} means from {distinct} distinct points")
    random = Random(seed)
    means: dict[tuple[float, ...], None] = {}  # a set that keeps its order
    while len(means) < m:
        means[tuple(map(float, rows.X[random.randrange(rows.n)]))] = None
    if m == 1:
        sigmas = [fit(rows.X, [Gaussian(next(iter(means)), 1.0, 1.0)], 1)[1][0].sigma]
    else:
        sigmas = [min(dist(mu, nu) for nu in means if nu != mu) for mu in means]
    return [Gaussian(mu, sigma, 1 / m) for mu, sigma in zip(means, sigmas)]


def e_step(points: Any, gaussians: Gaussians) -> Array:
    """Return P(j|x), (N, m), with a row for each point."""
    rows = _rows(points)
    return passes.responsibilities(as_mixture(gaussians, rows.d), rows)


def m_step(points: Any, posteriors: Any) -> list[Gaussian]:
    """Return the Gaussians that best fit the points, weighted by P(j|x), (N, m)."""
    given, rows = as_dense(posteriors, "posteriors"), _rows(points)
    floor = _least_variance(rows)
    if len(given) != rows.n:
        raise ValueError(f"{rows.n} points, but {len(given)} rows of posteriors")
    if given.min() < 0 or given.max() > 1 + 1e-9:
        raise ValueError("posteriors must lie between 0 and 1")
    # Each component's sums are taken about its likeliest point, to keep their digits.
    centres = rows.some(given.argmax(axis=0)).chunk(0, given.shape[1]).X
    sums = passes.partition_sums(SPHERICAL, rows, [passes.Partition(given.T, centres)])
    (means,), (variances,) = sums.estimates()
    (counts,) = sums.counts
    _raise_any_collapse(counts, variances <= floor)
    return _gaussians(counts / rows.n, means, variances)


def log_likelihood(points: Any, gaussians: Gaussians) -> float:
    """Return SUM_n ln p(x_n)."""
    rows = _rows(points)
    return passes.log_likelihood(as_mixture(gaussians, rows.d), rows)


def fit(points: Any, gaussians: Gaussians, iterations: int) -> list[list[Gaussian]]:
    """Return the start, then each iteration's Gaussians. No posteriors are stored."""
    rows = _rows(points)
    start = as_mixture(gaussians, rows.d)
    objective = Objective(
        rows, SPHERICAL, start.k, np.full(rows.d, _least_variance(rows))
    )
    iterations = whole_number(iterations, "iterations", 0)
    history: list[list[Gaussian]] = []
    try:
        for batch in driver.path(objective, start, iterations, accelerate=False):
            m = batch.mixture
            every = _gaussians(m.weights, m.means, m.covariances)
            collapses = np.atleast_1d(m.collapsed.max(axis=1))
            for i, has_collapse in enumerate(collapses.tolist()):
                if has_collapse:
                    _raise_any_collapse(m.weights[i], m.collapsed[i])
                history.append(
                    every[i * m.k : (i + 1) * m.k] if history else list(gaussians)
                )
    except Collapse as collapse:
        collapse.iteration, collapse.history = len(history), history
        raise
    return history


def features(points: Any, gaussians: Gaussians) -> Array:
    """Return p(x|j), (N, m), with a row for each point."""
    rows = _rows(points)
    return passes.component_densities(as_mixture(gaussians, rows.d), rows)


def train_perceptron(inputs: Any, labels: Any, epochs: int) -> Training:
    """Return the reference's weights, threshold and counts, bit for bit."""
    inputs, labels = as_dense(inputs, "inputs"), as_numbers(labels, "labels")
    if labels.shape != (len(inputs),):
        raise ValueError(f"{len(inputs)} inputs, but labels of shape {labels.shape}")
    if not (abs(labels) == 1).all():
        raise ValueError("labels must be +1 or -1")
    epochs = whole_number(epochs, "epochs", 0)
    trained = _kernel.train_perceptron(inputs, labels.astype(np.int8), epochs)
    *weights, threshold = trained.last.tolist()
    return Training(weights, threshold, trained.mistakes, trained.errors)


def _rows(points: Any) -> Rows:
    rows = Rows(as_matrix(points, "points"), n_jobs=None)
    rows.require_finite()
    return rows


def _least_variance(rows: Rows) -> float:
    """Return the variance at which a component has collapsed, by the reference's rule."""
    largest = rows.fold(lambda chunk: float(abs(chunk.X).max()), combine=max)
    if largest > LARGEST:
        raise ValueError(f"{largest:g} is too large to square: rescale the points")
    return (1e-13 * largest) ** 2 + 1e-300


def _raise_any_collapse(sizes: Array, collapsed: Array) -> None:
    """Raise the reference's error if a component is empty, or is marked in `collapsed`."""
    if sizes.min() < tuning.EMPTY_WEIGHT:
        j = np.argmax(sizes < tuning.EMPTY_WEIGHT)
        raise Collapse(f"component {j} is empty: no point belongs to it")
    if collapsed.any():
        raise Collapse(f"component {collapsed.argmax()} collapsed onto a single point")


def as_mixture(components: Gaussians, d: int) -> Mixture:
    """Check a list of Gaussians in d dimensions, and return it as a Mixture."""
    try:
        means, sigmas, priors = zip(*components, strict=True)
    except TypeError, ValueError:
        raise ValueError("expected one or more Gaussian(mean, sigma, prior)") from None
    k = len(means)
    sigma = as_parameter(sigmas, "the sigmas", (k,))
    weights = as_parameter(priors, "the priors", (k,))
    bad = (sigma < 1e-150) | (sigma > 1e150) | (weights < 0)
    if bad.any():
        j = bad.argmax()
        raise ValueError(f"component {j} needs a sigma above 0, and a prior not below")
    if not weights.any():
        raise ValueError("the priors are all 0")
    centres = as_parameter(means, f"the means, for points in {d}-D,", (k, d))
    return Mixture(SPHERICAL, weights, centres, sigma**2)


def _gaussians(weights: Array, means: Array, variances: Array) -> list[Gaussian]:
    """Return one list of the components of a mixture, or of a whole batch of them."""
    centres = map(tuple, means.reshape(-1, means.shape[-1]).tolist())
    sigmas = np.sqrt(variances).ravel().tolist()
    return list(map(Gaussian, centres, sigmas, weights.ravel().tolist()))
