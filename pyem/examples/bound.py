"""Why EM climbs: the lower bound on a mixture's log-likelihood (Bishop, chapter 9).

Let q_n(j) be any way of sharing each point x_n among the components. Then

    ln p(X|theta) = L(q, theta) + KL(q || p),  and KL is never negative.

The E-step sets q to the posteriors, so KL becomes 0 and L rises to meet ln p(X|theta).
The M-step moves theta to the top of L, and ln p(X|theta) rises at least as much.
"""

from collections.abc import Iterator

from ..reference import (
    Gaussians,
    Point,
    Points,
    Posteriors,
    e_step,
    log_density,
    m_step,
)
from .logarithms import ln, ln_sum


def log_joint(x: Point, gaussians: Gaussians) -> list[float]:
    """ln(p(x|j) P(j)), for each j."""
    return [log_density(x, g) + ln(g.prior) for g in gaussians]


def lower_bound(points: Points, q: Posteriors, gaussians: Gaussians) -> float:
    """L(q, theta) = SUM_n SUM_j q_n(j) ln(p(x_n|j) P(j) / q_n(j))"""
    total = 0.0
    for x, q_n in zip(points, q, strict=True):
        for q_nj, ln_joint in zip(q_n, log_joint(x, gaussians), strict=True):
            total += q_nj * (ln_joint - ln(q_nj)) if q_nj else 0  # 0 ln 0 is 0.
    return total


def kl(points: Points, q: Posteriors, gaussians: Gaussians) -> float:
    """KL(q || p) = SUM_n SUM_j q_n(j) ln(q_n(j) / P(j|x_n))"""
    total = 0.0
    for x, q_n in zip(points, q, strict=True):
        logs = log_joint(x, gaussians)
        ln_posteriors = [ln_joint - ln_sum(logs) for ln_joint in logs]
        for q_nj, ln_posterior in zip(q_n, ln_posteriors, strict=True):
            total += q_nj * (ln(q_nj) - ln_posterior) if q_nj else 0
    return total


def half_steps(
    points: Points, gaussians: Gaussians, iterations: int
) -> Iterator[tuple[str, Posteriors, Gaussians]]:
    """Each step's name, with q and theta after it. At first, q is the priors."""
    q: Posteriors = [[g.prior for g in gaussians] for x in points]
    yield "start", q, gaussians
    for iteration in range(1, iterations + 1):
        q = e_step(points, gaussians)
        yield f"E{iteration}", q, gaussians
        gaussians = m_step(points, q)
        yield f"M{iteration}", q, gaussians
