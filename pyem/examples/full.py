"""EM for Gaussians with full covariances (Bishop, Pattern Recognition and ML, 9.2).

This is `pyem.reference` with a matrix Sigma in place of sigma^2, so a component can be
any tilted ellipse. x_n is one of N points in D dimensions, and k one of K components.
gamma(z_nk) is the responsibility of k for x_n: the posterior probability that x_n came
from k. The C kernel's full covariances are tested against this module.
"""

import math
from collections.abc import Iterable, Sequence
from operator import mul
from typing import NamedTuple

from .. import reference
from ..reference import Collapse, Point, Points, Posteriors
from .logarithms import ln, ln_sum, normalised

Matrix = Sequence[Sequence[float]]


class Gaussian(NamedTuple):
    mu: Point
    Sigma: Matrix
    pi: float


Gaussians = Sequence[Gaussian]


def initialize(points: Points, K: int, seed: int) -> list[Gaussian]:
    """Random points as means, each with the data's own covariance, and pi_k = 1/K."""
    (whole,) = m_step(points, [[1.0] for x in points])
    circles = reference.initialize(points, K, seed)
    return [Gaussian(circle.mean, whole.Sigma, 1 / K) for circle in circles]


def log_density(x: Point, gaussian: Gaussian) -> float:
    """ln N(x|mu, Sigma) = -1/2 (D ln 2pi + ln|Sigma| + (x - mu)' Sigma^-1 (x - mu))

    With Sigma = L L' and L y = x - mu, the last term is y'y and |Sigma| = PROD L_ii^2.
    """
    mu, L, D = gaussian.mu, cholesky(gaussian.Sigma), len(x)
    y: list[float] = []
    for i in range(D):
        y.append((x[i] - mu[i] - dot(L[i], y)) / L[i][i])
    ln_determinant = sum(2 * ln(L[i][i]) for i in range(D))
    return -(D * ln(2 * math.pi) + ln_determinant + dot(y, y)) / 2


def log_joint(x: Point, gaussians: Gaussians) -> list[float]:
    """ln(pi_k N(x|mu_k, Sigma_k)), for each k."""
    return [ln(g.pi) + log_density(x, g) for g in gaussians]


def e_step(points: Points, gaussians: Gaussians) -> list[list[float]]:
    """gamma(z_nk) = pi_k N(x_n|mu_k, Sigma_k) / SUM_j pi_j N(x_n|mu_j, Sigma_j)"""
    return [normalised(log_joint(x, gaussians)) for x in points]


def m_step(points: Points, gamma: Posteriors) -> list[Gaussian]:
    """Refit each component to all the points, weighted by its responsibilities.

    N_k     = SUM_n gamma(z_nk)
    mu_k    = SUM_n gamma(z_nk) x_n / N_k
    Sigma_k = SUM_n gamma(z_nk) (x_n - mu_k)(x_n - mu_k)' / N_k,  with the new mu_k
    pi_k    = N_k / N
    """
    N, D, gaussians = len(points), range(len(points[0])), []
    for k, gamma_k in enumerate(zip(*gamma)):
        N_k = sum(gamma_k)
        if N_k < 1e-100:
            raise Collapse(f"component {k} is empty: no point belongs to it")
        mu = [dot(gamma_k, [x[i] for x in points]) / N_k for i in D]
        r = [[x[i] - mu[i] for x in points] for i in D]  # r[i][n] = x_ni - mu_ki
        Sigma = [[dot(gamma_k, map(mul, r[i], r[j])) / N_k for j in D] for i in D]
        if is_flat(mu, Sigma):
            raise Collapse(f"component {k} collapsed onto a point, line or plane")
        gaussians.append(Gaussian(mu, Sigma, N_k / N))
    return gaussians


def log_likelihood(points: Points, gaussians: Gaussians) -> float:
    """ln p(X|mu, Sigma, pi) = SUM_n ln SUM_k pi_k N(x_n|mu_k, Sigma_k)"""
    return sum(ln_sum(log_joint(x, gaussians)) for x in points)


def fit(points: Points, gaussians: Gaussians, iterations: int) -> list[Gaussians]:
    """Repeat the two steps. Returns the start, then each iteration's Gaussians."""
    history = [gaussians]
    try:
        for _ in range(iterations):
            gamma = e_step(points, gaussians)
            gaussians = m_step(points, gamma)
            history.append(gaussians)
    except Collapse as collapse:
        collapse.iteration, collapse.history = len(history), history
        raise
    return history


def cholesky(Sigma: Matrix) -> list[list[float]]:
    """The lower triangle L with L L' = Sigma. A singular Sigma gives some L_ii = 0."""
    L: list[list[float]] = []
    for i, Sigma_i in enumerate(Sigma):
        row: list[float] = []
        for j in range(i):
            row.append((Sigma_i[j] - dot(row, L[j])) / L[j][j] if L[j][j] else 0)
        L.append([*row, math.sqrt(max(Sigma_i[i] - dot(row, row), 0))])
    return L


def is_flat(mu: Point, Sigma: Matrix) -> bool:
    """Whether its width in some direction is no more than rounding."""
    L, D = cholesky(Sigma), range(len(mu))
    return any(L[i][i] <= 1e-7 * Sigma[i][i] ** 0.5 + 1e-13 * abs(mu[i]) for i in D)


def dot(a: Iterable[float], b: Iterable[float]) -> float:
    """As far as the shorter goes."""
    return sum(a_i * b_i for a_i, b_i in zip(a, b))
