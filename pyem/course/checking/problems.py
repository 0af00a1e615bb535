"""Mild inputs, the right answers to them, and how to compare two answers."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ... import reference
from ...examples import full
from ...reference import Gaussian
from ...rows import Array

# Each quantity by its name, in the order in which a step finds them.
Answer = dict[str, Array]
# The relative differences that float64's rounding can make, and float32's.
ROUNDING, TOLERANCE = 1e-12, 2e-5
# Points and components, the smallest first, so that a failing input is short.
SIZES = [(5, 2), (6, 2), (4, 1), (9, 3), (12, 2), (25, 4), (40, 3), (60, 5), (150, 2)]


class Problem(NamedTuple):
    """The arguments of em_step, as lists."""

    points: list[list[float]]
    means: list[list[float]]
    sigmas: list[float]
    priors: list[float]

    @property
    def gaussians(self) -> list[Gaussian]:
        return list(map(Gaussian, self.means, self.sigmas, self.priors))


def mild_problem(n: int, k: int, d: int, random: Random) -> Problem:
    """Short numbers, for which no density underflows and no component collapses.

    Sigmas and priors all differ, or some mistakes would cancel. Needs n >= 2k + 1.
    """
    while True:
        shift = [random.uniform(-3, 3) for _ in range(d)]
        size = random.choice((0.4, 0.7, 1.5, 2.5))
        means = [
            [c + random.gauss(0, size / d**0.5 / 2) for c in shift] for _ in range(k)
        ]
        for j, mean in enumerate(means):
            mean[0] += 2 * size * j
        points = [[random.gauss(c, size) for c in means[i % k]] for i in range(n)]
        points, means = (np.round(rows, 2).tolist() for rows in (points, means))
        widths = random.sample(range(1, 4 * k), k)
        sigmas = [round(size * (1 + w / (2 * k * d)), 3) for w in widths]
        shares = random.sample(range(2 * k, 6 * k), k)
        priors = [round(share / sum(shares), 2) for share in shares[1:]]
        problem = Problem(points, means, sigmas, [round(1 - sum(priors), 2), *priors])
        posteriors = np.array(reference.e_step(points, problem.gaussians))
        owned = np.bincount(posteriors.argmax(axis=1), minlength=k)
        # Each component owns two points, so that even a wrong program has an answer.
        distinct = len({tuple(x) for x in points}) > n - owned.min() + 1
        if posteriors.sum(axis=0).min() > 1.2 and owned.min() >= 2 and distinct:
            return problem


@dataclass(frozen=True)
class Case:
    """A problem as arrays, with whatever else a part may be given."""

    points: Array
    means: Array
    sigmas: Array
    priors: Array
    skew: float = 0  # the correlation of each pair of columns

    @classmethod
    def of(cls, problem: Problem) -> "Case":
        points, means, sigmas, priors = (np.array(part, float) for part in problem)
        return cls(points, means, sigmas, priors)

    def after(self, step: Answer) -> "Case":
        return Case(self.points, step["mean"], step["sigma"], step["prior"])

    def sharing(self, posteriors: Array) -> "Case":
        """With these in place of the right posteriors."""
        case = replace(self)
        vars(case)["posteriors"] = posteriors
        return case

    def with_a_far_point(self) -> "Case":
        return replace(
            self, points=np.vstack((self.points, self.points[0].round() + 1000))
        )

    def by_role(self) -> dict[str, Any]:
        roles = (
            "points",
            "means",
            "sigmas",
            "variances",
            "covariances",
            "priors",
            "posteriors",
        )
        sizes = dict(zip("ndk", (*self.points.shape, len(self.means))))
        return {role: getattr(self, role) for role in roles} | sizes

    @property
    def variances(self) -> Array:
        return self.sigmas**2

    @property
    def covariances(self) -> Array:
        shape = self.skew + (1 - self.skew) * np.eye(self.points.shape[1])
        return self.sigmas[:, None, None] ** 2 * shape

    @cached_property
    def _oracle(self) -> tuple[Any, list[Any]]:
        em, spreads = (
            (full, self.covariances) if self.skew else (reference, self.sigmas)
        )
        parts = self.means.tolist(), spreads.tolist(), self.priors.tolist()
        return em, list(map(em.Gaussian, *parts))

    @cached_property
    def log_densities(self) -> Array:
        em, gaussians = self._oracle
        points = self.points.tolist()
        return np.array([[em.log_density(x, g) for g in gaussians] for x in points])

    @cached_property
    def posteriors(self) -> Array:
        em, gaussians = self._oracle
        return np.array(em.e_step(self.points.tolist(), gaussians))

    @cached_property
    def log_likelihood(self) -> float:
        em, gaussians = self._oracle
        return em.log_likelihood(self.points.tolist(), gaussians)

    @cached_property
    def step(self) -> Answer:
        return as_answer(
            reference.m_step(self.points.tolist(), self.posteriors.tolist())
        )

    @cached_property
    def full_step(self) -> Answer:
        try:
            fitted = full.m_step(self.points.tolist(), self.posteriors.tolist())
        except reference.Collapse:  # There are too few points for a whole matrix.
            return self.step
        return self.step | {"covariance": np.array([g.Sigma for g in fitted])}


@cache
def mild_cases(d: int) -> list[Case]:
    random = Random(0)
    return [Case.of(mild_problem(n, k, d, random)) for n, k in SIZES for _ in range(3)]


def as_answer(gaussians: list[Gaussian]) -> Answer:
    return dict(zip(Gaussian._fields, map(np.array, zip(*gaussians))))


def errors(theirs: Answer, right: Answer, slack: Answer | None = None) -> Answer:
    """Each difference beyond any slack, as a share of a size that suits it."""
    shares = {}
    for name, value in right.items():
        if name == "mean":
            least = 0.1 * right["sigma"][:, None]
        elif name in ("posterior", "log-density", "log-likelihood"):
            least = np.array(0.1 if name == "posterior" else 10)
        else:
            least = 0.01 * abs(value).max() * (name in ("density", "covariance"))
        gap = abs(theirs.get(name, value) - value) - (slack or {}).get(name, 0)
        shares[name] = np.nan_to_num(gap / (abs(value) + least + 1e-300), nan=np.inf)
    return shares


def differing(
    theirs: Answer, right: Answer, slack: Answer | None = None, most: float = TOLERANCE
) -> list[str]:
    return [n for n, e in errors(theirs, right, slack).items() if e.max() > most]


def first_difference(
    theirs: Answer, right: Answer, slack: Answer | None = None, most: float = TOLERANCE
) -> str | None:
    for name, error in errors(theirs, right, slack).items():
        for i in np.flatnonzero((error > most).reshape(len(error), -1).any(axis=1)):
            place = {"log-likelihood": ""}.get(name, f" of component {i}")
            if name in ("density", "log-density", "posterior"):
                place = f" of point {i}, under each component"
            yours, ours = (_short(answer[name][i]) for answer in (theirs, right))
            return f"the {name}{place}\n  yours:     {yours}\n  expected:  {ours}"
    return None


def _short(values: Array) -> str:
    return f"({', '.join(map(_short, values))})" if np.ndim(values) else f"{values:.9g}"
