"""The mistakes that students make in an EM step, each as a change to the right one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import dist, sqrt
from typing import Any, NamedTuple

from ..reference import Gaussian

Before = Callable[[Gaussian, int], Gaussian]  # what the E-step sees, given d
After = Callable[
    [Gaussian, Gaussian, int, int], Gaussian
]  # of the new, the old, N and d


class Mistake(NamedTuple):
    name: str
    remedy: str
    before: Before = lambda g, d: g
    hard: bool = False
    after: After = lambda new, old, N, d: new


def _times(factor: Callable[[Gaussian, int, int], float]) -> After:
    """The variance comes out multiplied by factor(new, N, d)."""
    return lambda new, old, N, d: new._replace(
        sigma=new.sigma * sqrt(factor(new, N, d))
    )


_N_MINUS_1 = "N - 1 in place of N"


# In the order in which a program would make them.
MISTAKES = [
    Mistake(
        "sigma taken for the variance in the E-step",
        "The density needs sigma^2, in the exponent and in the normaliser.",
        before=lambda g, d: g._replace(sigma=sqrt(g.sigma)),
    ),
    Mistake(
        "the prior left out of the E-step",
        "P(j|x) = p(x|j) P(j) / p(x): multiply each density by its prior.",
        before=lambda g, d: g._replace(prior=1.0),
    ),
    Mistake(
        "the 2 missing in the exponent",
        "The exponent is -||x - mu||^2 / (2 sigma^2).",
        before=lambda g, d: g._replace(sigma=g.sigma / sqrt(2)),
    ),
    Mistake(
        "the 1-D normaliser",
        "In d dimensions, divide by (2 pi sigma^2)^(d/2), not by sqrt(2 pi sigma^2).",
        before=lambda g, d: g._replace(prior=g.prior * g.sigma ** (d - 1)),
    ),
    Mistake(
        "the 2-D normaliser",
        "In d dimensions, divide by (2 pi sigma^2)^(d/2), not by 2 pi sigma^2.",
        before=lambda g, d: g._replace(prior=g.prior * g.sigma ** (d - 2)),
    ),
    Mistake(
        "hard assignments",
        "Share each point among all components by P(j|x). Picking one is k-means.",
        hard=True,
    ),
    Mistake(
        "the old mean in the variance",
        "Measure the distances from the new mean.",
        after=lambda new, old, N, d: new._replace(
            sigma=sqrt(new.sigma**2 + dist(new.mean, old.mean) ** 2 / d)
        ),
    ),
    Mistake(
        "the missing 1/d",
        "||x - mu||^2 adds up d coordinates, so divide the variance by d.",
        after=_times(lambda new, N, d: d),
    ),
    Mistake(
        _N_MINUS_1,
        "Maximum likelihood divides the variance by N_j, not by N_j - 1.",
        after=_times(lambda new, N, d: new.prior * N / (new.prior * N - 1)),
    ),
    Mistake(
        _N_MINUS_1,
        "Maximum likelihood has no factor of N / (N - 1) in the variance.",
        after=_times(lambda new, N, d: N / (N - 1)),
    ),
    Mistake(
        _N_MINUS_1,
        "The prior is N_j / N.",
        after=lambda new, old, N, d: new._replace(prior=new.prior * N / (N - 1)),
    ),
    Mistake(
        "sigma divided by d",
        "It is the variance that is divided by d, before the square root.",
        after=_times(lambda new, N, d: 1 / d),
    ),
    Mistake(
        "the variance returned for sigma",
        "The formula gives sigma^2: take its square root.",
        after=lambda new, old, N, d: new._replace(sigma=new.sigma**2),
    ),
    Mistake(
        "the priors never updated",
        "The M-step also sets P(j) = SUM_n P(j|x_n) / N.",
        after=lambda new, old, N, d: new._replace(prior=old.prior),
    ),
]


def suspects() -> Iterator[Sequence[Mistake]]:
    """Each mistake alone, and then each pair."""
    yield from combinations(MISTAKES, 1)
    yield from combinations(MISTAKES, 2)


def step(
    em: Any,
    points: Any,
    gaussians: Sequence[Gaussian],
    mistakes: Sequence[Mistake] = (),
) -> list[Gaussian]:
    """One iteration by `em`, the reference or its twin, making these mistakes."""
    N, d, seen = len(points), len(points[0]), gaussians
    for mistake in mistakes:
        seen = [mistake.before(g, d) for g in seen]
    posteriors = em.e_step(points, seen)
    if any(mistake.hard for mistake in mistakes):
        posteriors = [[float(p == max(row)) for p in row] for row in posteriors]
    result = em.m_step(points, posteriors)
    for mistake in mistakes:
        result = [mistake.after(new, old, N, d) for new, old in zip(result, gaussians)]
    return result
