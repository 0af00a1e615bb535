"""Genetic linkage (Dempster, Laird and Rubin, 1977).

197 animals fall into four cells with probabilities 1/2 + t/4, (1-t)/4, (1-t)/4 and t/4.
Split the first cell into 1/2 and t/4. If we knew z, the count in the t/4 part, then
estimating t would be as easy as estimating a coin's bias. So the E-step finds the
expected z, and the M-step estimates t from it. With only one parameter, the lower bound
that EM maximises can be drawn as a curve: see `bound` below.
"""

from math import log

from .. import em

Y1, Y2, Y3, Y4 = 125, 18, 20, 34
START = 0.5


def log_likelihood(t: float) -> float:
    """Less the multinomial coefficient, which does not depend on t."""
    return Y1 * log(1 / 2 + t / 4) + (Y2 + Y3) * log((1 - t) / 4) + Y4 * log(t / 4)


def e_step(t: float) -> tuple[float, float]:
    """E[z] = y1 (t/4) / (1/2 + t/4)"""
    return Y1 * (t / 4) / (1 / 2 + t / 4), log_likelihood(t)


def m_step(z: float) -> float:
    """The t that maximises Q."""
    return (z + Y4) / (z + Y2 + Y3 + Y4)


def Q(new: float, old: float) -> float:
    """The complete data's expected log-likelihood at `new`, up to a constant."""
    z, _ = e_step(old)
    return (z + Y4) * log(new) + (Y2 + Y3) * log(1 - new)


def bound(new: float, old: float) -> float:
    """Never above the log-likelihood, and equal to it at `old`: why EM works."""
    return log_likelihood(old) + Q(new, old) - Q(old, old)


def fit() -> em.Run[float]:
    return em.run(e_step, m_step, START)
