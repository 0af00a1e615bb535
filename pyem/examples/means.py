"""The means of k Gaussians with a known sigma (Mitchell, Machine Learning, 6.12).

This is the simplest EM for a mixture, since only the means are learnt. Each point x_i
came from one of k equally likely Gaussians. The hidden z_ij is 1 if it was the j-th,
and the hypothesis h is the k means. A point is a list, so on a line it is [x]. `kmeans`
is what this becomes as sigma goes to 0.
"""

from math import dist, log, pi

from .. import reference
from ..reference import Collapse, Point, Points, Posteriors
from .logarithms import ln_sum, normalised


def initialize(points: Points, k: int, seed: int) -> list[Point]:
    """Different random points. Equal means would sit on a saddle, and never part."""
    return [g.mean for g in reference.initialize(points, k, seed)]


def exponents(x: Point, h: Points, sigma: float) -> list[float]:
    """-(x_i - mu_j)^2 / (2 sigma^2), for each j."""
    return [-(dist(x, mu) ** 2) / (2 * sigma**2) for mu in h]


def e_step(points: Points, h: Points, sigma: float) -> list[list[float]]:
    """Step 1: E[z_ij] = exp(-(x_i - mu_j)^2 / (2 sigma^2)) / their sum over j"""
    return [normalised(exponents(x, h, sigma)) for x in points]


def m_step(points: Points, expected: Posteriors) -> list[Point]:
    """Step 2: mu_j = SUM_i E[z_ij] x_i / SUM_i E[z_ij]"""
    h: list[Point] = []
    for j, z_j in enumerate(zip(*expected)):
        if sum(z_j) < 1e-100:
            raise Collapse(f"component {j} is empty: no point belongs to it")
        totals = (sum(z * x for z, x in zip(z_j, column)) for column in zip(*points))
        h.append(tuple(total / sum(z_j) for total in totals))
    return h


def log_likelihood(points: Points, h: Points, sigma: float) -> float:
    """ln P(D|h) = SUM_i ln SUM_j p(x_i|mu_j) / k"""
    k, d = len(h), len(points[0])
    constant = log(k) + d / 2 * log(2 * pi * sigma**2)
    return sum(ln_sum(exponents(x, h, sigma)) - constant for x in points)


def fit(points: Points, h: Points, sigma: float, iterations: int) -> list[Points]:
    """Repeat steps 1 and 2. Returns the start, then each iteration's means."""
    history = [h]
    for _ in range(iterations):
        expected = e_step(points, h, sigma)
        h = m_step(points, expected)
        history.append(h)
    return history
