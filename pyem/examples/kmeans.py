"""Lloyd's k-means: what `means` becomes as sigma goes to 0 (Bishop, chapter 9).

As sigma shrinks, the nearest mean's term dwarfs the others in the E-step of `means`, so
each E[z_ij] becomes 0 or 1. Only the E-step changes, so the start and the M-step are
imported from there. In the same limit, -2 sigma^2 ln P(D|h) tends to the distortion J:
the sum of the squared distances from each point to its nearest mean.
"""

from math import dist

from ..reference import Points
from .means import initialize, m_step

__all__ = ["distortion", "e_step", "fit", "initialize", "m_step"]


def e_step(points: Points, means: Points) -> list[list[float]]:
    """Step 1: r_nk = 1 if mu_k is the mean nearest to x_n, and otherwise 0."""
    r = []
    for x in points:
        distances = [dist(x, mu) for mu in means]
        nearest = distances.index(min(distances))
        r.append([float(k == nearest) for k in range(len(means))])
    return r


def distortion(points: Points, means: Points) -> float:
    """J = SUM_n SUM_k r_nk ||x_n - mu_k||^2, which no iteration can raise."""
    return sum(min(dist(x, mu) for mu in means) ** 2 for x in points)


def fit(points: Points, means: Points, iterations: int) -> list[Points]:
    """Repeat until no mean moves. Returns the start, then each iteration's means."""
    history = [means]
    for _ in range(iterations):
        r = e_step(points, means)
        means = m_step(points, r)  # Step 2: mu_k = SUM_n r_nk x_n / SUM_n r_nk
        if means == history[-1]:
            break
        history.append(means)
    return history
