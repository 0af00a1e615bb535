"""The test inputs, the right answers to them, and how to compare two answers.

The inputs are "mild": no density underflows and no component collapses, so a program
that follows the formulas needs no logarithms or guards to pass. A `Problem` is one
input as lists. A `Case` is the same as arrays, and computes the right answers with
`pyem.reference`, or with `examples.full` for tilted covariances.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ... import reference
from ...examples import full
from ...reference import Gaussian
from ...rows import Array

# A step's results by name, such as "mean", "sigma" and "prior". They are in the order
# in which the step finds them, so the first that differs is nearest to the bug.
Answer = dict[str, Array]
# The relative differences that float64's rounding can make, and float32's.
ROUNDING, TOLERANCE = 1e-12, 2e-5
# The numbers of points and components. Small ones come first, so that the input that is
# shown with a failure is short.
SIZES = [(5, 2), (6, 2), (4, 1), (9, 3), (12, 2), (25, 4), (40, 3), (60, 5), (150, 2)]


class Problem(NamedTuple):
    """The arguments of em_step, as lists: points (n, d), means (k, d), and two (k,)."""

    points: list[list[float]]
    means: list[list[float]]
    sigmas: list[float]
    priors: list[float]

    @property
    def gaussians(self) -> list[Gaussian]:
        return list(map(Gaussian, self.means, self.sigmas, self.priors))


def mild_problem(n: int, k: int, d: int, random: Random) -> Problem:
    """Draw a mild problem with `n` points and `k` components in `d` dimensions.

    Its numbers have few digits, so that a student can copy them. The sigmas differ, and
    so do the priors, because some mistakes cancel when those are equal. It draws until
    every component owns two points, so it needs n >= 2k + 1.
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
    """A problem as arrays, with the right answer to each part, computed on demand.

    `points` is (n, d), `means` is (k, d), and `sigmas` and `priors` are (k,).
    """

    points: Array
    means: Array
    sigmas: Array
    priors: Array
    skew: float = 0  # the correlation of each pair of columns; 0 gives circles

    @classmethod
    def of(cls, problem: Problem) -> Case:
        points, means, sigmas, priors = (np.array(part, float) for part in problem)
        return cls(points, means, sigmas, priors)

    def after(self, step: Answer) -> Case:
        """Return a case with the same points, and the parameters that `step` found."""
        return Case(self.points, step["mean"], step["sigma"], step["prior"])

    def with_posteriors(self, posteriors: Array) -> Case:
        """Return a copy with these `posteriors`, (n, k), in place of the right ones."""
        case = replace(self)
        vars(case)["posteriors"] = posteriors
        return case

    def with_a_far_point(self) -> Case:
        """Return a copy with one more point, so far off that it has a density of 0."""
        return replace(
            self, points=np.vstack((self.points, self.points[0].round() + 1000))
        )

    def by_role(self) -> dict[str, Any]:
        """Return all that a function may ask for, under the roles of `names`."""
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
        """The covariance matrices, (k, d, d)."""
        shape = self.skew + (1 - self.skew) * np.eye(self.points.shape[1])
        return self.sigmas[:, None, None] ** 2 * shape

    @cached_property
    def _oracle(self) -> tuple[Any, list[Any]]:
        """The module that gives the right answers, and the Gaussians in its form."""
        em, spreads = (
            (full, self.covariances) if self.skew else (reference, self.sigmas)
        )
        parts = self.means.tolist(), spreads.tolist(), self.priors.tolist()
        return em, list(map(em.Gaussian, *parts))

    @cached_property
    def log_densities(self) -> Array:
        """ln p(x|j) for each point and component, (n, k)."""
        em, gaussians = self._oracle
        points = self.points.tolist()
        return np.array([[em.log_density(x, g) for g in gaussians] for x in points])

    @cached_property
    def posteriors(self) -> Array:
        """P(j|x) for each point and component, (n, k)."""
        em, gaussians = self._oracle
        return np.array(em.e_step(self.points.tolist(), gaussians))

    @cached_property
    def log_likelihood(self) -> float:
        em, gaussians = self._oracle
        return em.log_likelihood(self.points.tolist(), gaussians)

    @cached_property
    def step(self) -> Answer:
        """The M-step's "mean", "sigma" and "prior", from this case's `posteriors`."""
        return as_answer(
            reference.m_step(self.points.tolist(), self.posteriors.tolist())
        )

    @cached_property
    def full_step(self) -> Answer:
        """`step`, and the full "covariance", (k, d, d), unless a matrix collapses."""
        try:
            fitted = full.m_step(self.points.tolist(), self.posteriors.tolist())
        except reference.Collapse:  # There are too few points for a whole matrix.
            return self.step
        return self.step | {"covariance": np.array([g.Sigma for g in fitted])}


@cache
def mild_cases(d: int) -> list[Case]:
    """Return three cases of each of the `SIZES`, in order, the same at every call."""
    random = Random(0)
    return [Case.of(mild_problem(n, k, d, random)) for n, k in SIZES for _ in range(3)]


def as_answer(gaussians: list[Gaussian]) -> Answer:
    """Return the Gaussians as arrays: "mean", (k, d), and "sigma" and "prior", (k,)."""
    return dict(zip(Gaussian._fields, map(np.array, zip(*gaussians))))


def errors(theirs: Answer, right: Answer, slack: Answer | None = None) -> Answer:
    """Return the relative error of each number in `theirs`, for each name in `right`.

    `slack` has absolute differences to forgive first. Where a right value can be near
    0, a floor is added to the divisor, such as a tenth of sigma for a mean. A quantity
    that `theirs` lacks counts as right, and NaN as infinitely wrong.
    """
    relative = {}
    for name, value in right.items():
        if name == "mean":
            least = 0.1 * right["sigma"][:, None]
        elif name in ("posterior", "log-density", "log-likelihood"):
            least = np.array(0.1 if name == "posterior" else 10)
        else:
            least = 0.01 * abs(value).max() * (name in ("density", "covariance"))
        gap = abs(theirs.get(name, value) - value) - (slack or {}).get(name, 0)
        relative[name] = np.nan_to_num(gap / (abs(value) + least + 1e-300), nan=np.inf)
    return relative


def differing(
    theirs: Answer, right: Answer, slack: Answer | None = None, most: float = TOLERANCE
) -> list[str]:
    """Return the names of the quantities that have a relative error above `most`."""
    return [n for n, e in errors(theirs, right, slack).items() if e.max() > most]


def first_difference(
    theirs: Answer, right: Answer, slack: Answer | None = None, most: float = TOLERANCE
) -> str | None:
    """Describe the first relative error above `most`, or return None if there is none.

    The text names the quantity and its component or point, and shows both values.
    """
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
