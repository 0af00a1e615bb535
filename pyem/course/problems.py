"""Mild inputs for one EM step, and how to compare two answers."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np

from .. import reference
from ..reference import Gaussian
from ..rows import Array

# em_step(points, means, sigmas, priors) -> (means, sigmas, priors)
EmStep = Callable[[Any, Any, Any, Any], Any]


class Problem(NamedTuple):
    """The arguments of em_step, as lists."""

    points: list[list[float]]
    means: list[list[float]]
    sigmas: list[float]
    priors: list[float]

    @property
    def gaussians(self) -> list[Gaussian]:
        return list(map(Gaussian, self.means, self.sigmas, self.priors))

    def arguments(self, arrays: bool) -> list[Any]:
        """Fresh copies, since a program may change them in place."""
        copies = list(map(np.array, self))
        return copies if arrays else [copy.tolist() for copy in copies]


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


def as_table(gaussians: Sequence[Gaussian]) -> Array:
    """A row for each component: its mean, sigma and prior."""
    return np.array([[*g.mean, g.sigma, g.prior] for g in gaussians], float)


def as_gaussians(table: Array) -> list[Gaussian]:
    return [Gaussian(row[:-2], *row[-2:]) for row in table.tolist()]


def answer_table(answer: Any, k: int, d: int) -> Array:
    """What em_step returned, as such a table."""
    try:
        means, sigmas, priors = (np.array(part, float) for part in answer)
    except (TypeError, ValueError):
        raise ValueError(
            f"em_step must return (means, sigmas, priors), but returned {answer!r:.200}"
        ) from None
    for name, part, shape in zip(
        Problem._fields[1:], (means, sigmas, priors), ((k, d), (k,), (k,))
    ):
        if part.squeeze().shape != np.empty(shape).squeeze().shape:
            raise ValueError(
                f"the {name} returned have the shape {part.shape}, not {shape}"
            )
    return np.column_stack((means.reshape(k, d), sigmas.ravel(), priors.ravel()))


def first_difference(
    theirs: Array, right: Array, slack: Array | float = 0
) -> str | None:
    """The first quantity that differs, in the order that the M-step finds them."""
    wrong = ~(abs(theirs - right) <= slack + 1e-6 * (abs(right) + 0.1 * right[:, [-2]]))
    for name, part in ("mean", slice(-2)), ("sigma", -2), ("prior", -1):
        for j in np.flatnonzero(wrong[:, part].reshape(len(wrong), -1).any(axis=1)):
            yours, ours = (_short(table[j, part]) for table in (theirs, right))
            values = f"  yours:     {yours}\n  expected:  {ours}"
            return f"the {name} of component {j}\n{values}"
    return None


def _short(values: Array) -> str:
    text = ", ".join(f"{value:.9g}" for value in np.ravel(values))
    return f"({text})" if np.ndim(values) else text
