"""A mixture of Bernoullis, for binary images (Bishop, chapter 9).

x_n is one of N images of D pixels, each 0 or 1. In component k, pixel i is 1 with
probability mu_ki, independently of the other pixels. The steps are those of a Gaussian
mixture, with another density. No probability exceeds 1, so unlike a Gaussian, a
component cannot make the likelihood infinite by collapsing onto one point.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from ..reference import Point, Points, Posteriors
from . import means
from .logarithms import ln, ln_sum, normalised


class Bernoulli(NamedTuple):
    mu: Point
    pi: float


Bernoullis = Sequence[Bernoulli]


def initialize(images: Points, K: int, seed: int) -> list[Bernoulli]:
    """Each mu_ki at random between 1/4 and 3/4, and pi_k = 1/K."""
    for n, x in enumerate(images, 1):
        if not set(x) <= {0, 1}:
            raise ValueError(f"image {n} has a pixel that is neither 0 nor 1")
    uniform = Random(seed).uniform
    return [
        Bernoulli([uniform(0.25, 0.75) for _ in images[0]], 1 / K) for _ in range(K)
    ]


def log_density(x: Point, component: Bernoulli) -> float:
    """ln p(x|mu) = SUM_i x_i ln mu_i + (1 - x_i) ln(1 - mu_i)"""
    return sum(ln(mu_i if x_i else 1 - mu_i) for x_i, mu_i in zip(x, component.mu))


def log_joint(x: Point, components: Bernoullis) -> list[float]:
    """ln(pi_k p(x|mu_k)), for each k."""
    return [ln(c.pi) + log_density(x, c) for c in components]


def e_step(images: Points, components: Bernoullis) -> list[list[float]]:
    """gamma(z_nk) = pi_k p(x_n|mu_k) / SUM_j pi_j p(x_n|mu_j)"""
    return [normalised(log_joint(x, components)) for x in images]


def m_step(images: Points, gamma: Posteriors) -> list[Bernoulli]:
    """mu_k is the weighted mean image, just as a Gaussian's mean is.

    N_k  = SUM_n gamma(z_nk)
    mu_k = SUM_n gamma(z_nk) x_n / N_k
    pi_k = N_k / N
    """
    mus, counts = means.m_step(images, gamma), map(sum, zip(*gamma))
    return [Bernoulli(mu, N_k / len(images)) for mu, N_k in zip(mus, counts)]


def log_likelihood(images: Points, components: Bernoullis) -> float:
    """ln p(X|mu, pi) = SUM_n ln SUM_k pi_k p(x_n|mu_k)"""
    return sum(ln_sum(log_joint(x, components)) for x in images)


def fit(images: Points, components: Bernoullis, iterations: int) -> list[Bernoullis]:
    """Repeat the two steps. Returns the start, then each iteration's components."""
    history = [components]
    for _ in range(iterations):
        gamma = e_step(images, components)
        components = m_step(images, gamma)
        history.append(components)
    return history
