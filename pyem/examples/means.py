"""The means of k Gaussians with a known sigma, for Old Faithful's waiting times.

Each time x_i came from one of k equally likely Gaussians. The hidden z_ij is 1 if it
was the j-th, and the hypothesis h is the k means. This is not k-means, which is its
limit as sigma goes to 0. (Mitchell, Machine Learning, section 6.12.)
"""

from math import exp, log, pi, sqrt
from typing import Any

from .. import datasets, em, plot
from ..mixture import GaussianMixture
from ..plot.player import Animation
from ..reference import Gaussian

X: list[float] = datasets.faithful()[:, 1].tolist()
SIGMA = 6.0
START = [60.0, 65.0]  # Equal means would sit on a saddle, and never part.


def e_step(means: list[float]) -> tuple[list[list[float]], float]:
    """E[z_ij] is proportional to exp(-(x_i - mu_j)^2 / (2 sigma^2))."""
    expected, log_likelihood = [], 0.0
    for x in X:
        terms = [exp(-((x - mu) ** 2) / (2 * SIGMA**2)) for mu in means]
        expected.append([term / sum(terms) for term in terms])
        log_likelihood += log(sum(terms) / (len(means) * SIGMA * sqrt(2 * pi)))
    return expected, log_likelihood


def m_step(expected: list[list[float]]) -> list[float]:
    """mu_j = SUM_i E[z_ij] x_i / SUM_i E[z_ij]"""
    return [sum(z * x for z, x in zip(z_j, X)) / sum(z_j) for z_j in zip(*expected)]


def fit() -> em.Run[list[float]]:
    return em.run(e_step, m_step, START)


COLUMNS = ["mean 1", "mean 2"]


def row(means: list[float]) -> list[float]:
    return means


def draw(run: em.Run[list[float]], ax: Any) -> None:
    steps = [[Gaussian([mu], SIGMA, 0.5) for mu in s.parameters] for s in run.history]
    plot.trails(steps, X, ax).set_xlabel("minutes of waiting")


def animation() -> Animation:
    """The same model, as an estimator."""
    model = GaussianMixture(
        2,
        covariance_type="tied-spherical",
        means_init=START,
        weights_init=[0.5, 0.5],
        covariances_init=SIGMA**2,
        fixed=("weights", "covariances"),
    )
    return plot.animate(model, X)
