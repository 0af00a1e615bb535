"""The functions of `pyem.reference`, on the C kernel.

They take lists or arrays. Where the reference returns a row for each point, these
return a NumPy array. Those of one point are the reference's own, since a call into C
would take longer than they do.
"""

from math import dist
from random import Random
from typing import Any

import numpy as np

from . import _kernel, reference
from .covariance import FORMS
from .fitting.sample import distinct_rows
from .fitting.survey import LARGEST
from .gaussians import loop
from .gaussians.mixture import EMPTY, Mixture, Sums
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


def initialize(points: Any, m: int, seed: int) -> list[Gaussian]:
    """The same start as the reference's, from the same seed."""
    if (
        whole_number(m, "m", 1) > 1
        and type(points) is list
        and points
        and type(points[0]) in (list, tuple)
    ):
        return reference.initialize(
            points, m, seed
        )  # It is done before an array would be.
    rows = _rows(points)
    distinct = len(distinct_rows(rows, m))
    if distinct < m:
        raise ValueError(f"cannot choose {m} means from {distinct} distinct points")
    random = Random(seed)
    means: dict[tuple[float, ...], None] = {}
    while len(means) < m:
        means[tuple(map(float, rows.X[random.randrange(rows.n)]))] = None
    if m == 1:
        sigmas = [fit(rows.X, [Gaussian(next(iter(means)), 1.0, 1.0)], 1)[1][0].sigma]
    else:
        sigmas = [min(dist(mu, nu) for nu in means if nu != mu) for mu in means]
    return [Gaussian(mu, sigma, 1 / m) for mu, sigma in zip(means, sigmas)]


def e_step(points: Any, gaussians: Gaussians) -> Array:
    """P(j|x), a row for each point."""
    rows = _rows(points)
    return as_mixture(gaussians, rows.d).each("posteriors", rows)


def m_step(points: Any, posteriors: Any) -> list[Gaussian]:
    """The Gaussians that best fit the points, weighted by P(j|x)."""
    given = as_dense(posteriors, "posteriors")
    objective = _objective(_rows(points), given.shape[1])
    rows = objective.rows
    if len(given) != rows.n:
        raise ValueError(f"{rows.n} points, but {len(given)} rows of posteriors")
    if given.min() < 0 or given.max() > 1 + 1e-9:
        raise ValueError("posteriors must lie between 0 and 1")
    anywhere = as_mixture([Gaussian(rows.X[0], 1.0, 1.0)] * given.shape[1], rows.d)
    sums = anywhere.sums(rows, given=given)
    fitted = _unpack(_maximise(objective, sums))
    return [g._replace(prior=N / rows.n) for g, N in zip(fitted, sums.counts.tolist())]


def log_likelihood(points: Any, gaussians: Gaussians) -> float:
    """SUM_n ln p(x_n)"""
    rows = _rows(points)
    return as_mixture(gaussians, rows.d).log_likelihood(rows)


def fit(points: Any, gaussians: Gaussians, iterations: int) -> list[list[Gaussian]]:
    """The start, then each iteration's Gaussians. No posteriors are stored."""
    rows = _rows(points)
    mixture = as_mixture(gaussians, rows.d)
    objective = _objective(rows, mixture.k)
    history = [list(gaussians)]
    iterations = whole_number(iterations, "iterations", 0)
    if loop.suits(objective):  # One call takes every step, up to any in trouble.
        _, steps = loop.path(objective, mixture, min(iterations, 1000))
        parts = steps.weights[1:], steps.means[1:], steps.covariances[1:]
        k, flat = mixture.k, _gaussians(*parts)
        history += [flat[i : i + k] for i in range(0, len(flat), k)]
        mixture = steps.member(-1)
    try:
        while len(history) <= iterations:
            mixture = _maximise(objective, mixture.sums(objective.rows))
            history.append(_unpack(mixture))
    except Collapse as collapse:
        collapse.iteration, collapse.history = len(history), history
        raise
    return history


def features(points: Any, gaussians: Gaussians) -> Array:
    """p(x|j), a row for each point."""
    rows = _rows(points)
    return as_mixture(gaussians, rows.d).densities(rows)


def train_perceptron(inputs: Any, labels: Any, epochs: int) -> Training:
    """The reference's weights, threshold and counts, bit for bit."""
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


def _objective(rows: Rows, k: int) -> Objective:
    largest = rows.fold(lambda chunk: float(abs(chunk.X).max()), combine=max)
    if largest > LARGEST:
        raise ValueError(f"{largest:g} is too large to square: rescale the points")
    return Objective(
        rows, FORMS["spherical"], k, np.full(rows.d, (1e-13 * largest) ** 2 + 1e-300)
    )


def _maximise(objective: Objective, sums: Sums) -> Mixture:
    if min(sums.counts.tolist()) < EMPTY:
        j = int(np.argmax(sums.counts < EMPTY))
        raise Collapse(f"component {j} is empty: no point belongs to it")
    mixture = objective.m_step(sums)
    for j in mixture.collapsed:
        raise Collapse(f"component {j} collapsed onto a single point")
    return mixture


def as_mixture(components: Gaussians, d: int) -> Mixture:
    try:
        means, sigmas, priors = zip(*components, strict=True)
    except (TypeError, ValueError):
        raise ValueError("expected one or more Gaussian(mean, sigma, prior)") from None
    k = len(means)
    sigma = as_parameter(sigmas, "the sigmas", (k,))
    weights = as_parameter(priors, "the priors", (k,))
    for j in np.flatnonzero((sigma < 1e-150) | (sigma > 1e150) | (weights < 0)):
        raise ValueError(f"component {j} needs a sigma above 0, and a prior not below")
    if not weights.any():
        raise ValueError("the priors are all 0")
    centres = as_parameter(means, f"the means, for points in {d}-D,", (k, d))
    return Mixture(FORMS["spherical"], weights, centres, sigma**2)


def _unpack(mixture: Mixture) -> list[Gaussian]:
    return _gaussians(mixture.weights, mixture.means, mixture.covariances)


def _gaussians(weights: Array, means: Array, variances: Array) -> list[Gaussian]:
    centres = map(tuple, means.reshape(-1, means.shape[-1]).tolist())
    return list(
        map(
            Gaussian,
            centres,
            np.sqrt(variances).ravel().tolist(),
            weights.ravel().tolist(),
        )
    )
