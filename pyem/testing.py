"""Hypothesis strategies and properties for testing your own EM step with pytest.

An em_step takes (points, means, sigmas, priors), and returns the new (means, sigmas,
priors). Pass `arrays=True` to any property if yours wants NumPy arrays, and not lists.
"""

from random import Random

import numpy as np

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError(
        "pyem.testing needs hypothesis. Install it with: pip install hypothesis"
    ) from error

from . import reference
from .course.mistakes import step
from .course.problems import (
    EmStep,
    Problem,
    answer_table,
    as_gaussians,
    as_table,
    first_difference,
    mild_problem,
)
from .rows import Array

__all__ = [
    "PROPERTIES",
    "Problem",
    "ignores_the_order_of_points",
    "likelihood_never_decreases",
    "matches_reference",
    "moves_with_the_data",
    "one_component_gives_ml_estimate",
    "priors_sum_to_one",
    "problems",
]


@st.composite
def problems(
    draw: st.DrawFn,
    dims: int | None = 2,
    max_components: int = 4,
    max_points: int = 150,
) -> Problem:
    """Inputs that need no log-space tricks. `dims=None` draws from 1 to 6."""
    d = dims or draw(st.integers(1, 6))
    k = draw(st.integers(1, max_components))
    n = draw(st.integers(k * k + 3, max(k * k + 3, max_points)))
    return mild_problem(n, k, d, Random(draw(st.integers(0, 2**32))))


def matches_reference(em_step: EmStep, problem: Problem, arrays: bool = False) -> None:
    """The one property that no wrong program has."""
    right = as_table(step(reference, problem.points, problem.gaussians))
    _assert_same(_step(em_step, problem, arrays), right)


def likelihood_never_decreases(
    em_step: EmStep, problem: Problem, arrays: bool = False
) -> None:
    new = as_gaussians(_step(em_step, problem, arrays))
    before = reference.log_likelihood(problem.points, problem.gaussians)
    after = reference.log_likelihood(problem.points, new)
    if not after >= before - 1e-10 * abs(before):
        raise AssertionError(f"the log-likelihood fell from {before} to {after}")


def one_component_gives_ml_estimate(
    em_step: EmStep, problem: Problem, arrays: bool = False
) -> None:
    """In one step, from the problem's first component."""
    single = Problem(problem.points, problem.means[:1], problem.sigmas[:1], [1.0])
    X = np.array(problem.points)
    estimate = [*X.mean(axis=0), np.sqrt(X.var(axis=0).mean()), 1]
    _assert_same(_step(em_step, single, arrays), np.array([estimate]))


def priors_sum_to_one(em_step: EmStep, problem: Problem, arrays: bool = False) -> None:
    total = _step(em_step, problem, arrays)[:, -1].sum()
    if not abs(total - 1) < 1e-9:
        raise AssertionError(f"the priors sum to {total}")


def moves_with_the_data(
    em_step: EmStep, problem: Problem, arrays: bool = False
) -> None:
    """Rotating, scaling and shifting the input does the same to the output."""
    d, scale = len(problem.means[0]), 1.7
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(d, d)))[0]

    def move(rows: Array | list[list[float]]) -> Array:
        return scale * np.array(rows) @ rotation + np.arange(1, d + 1)

    points, means = move(problem.points).tolist(), move(problem.means).tolist()
    moved = Problem(points, means, [scale * s for s in problem.sigmas], problem.priors)
    plain = _step(em_step, problem, arrays)
    expected = np.column_stack(
        (move(plain[:, :-2]), scale * plain[:, -2], plain[:, -1])
    )
    _assert_same(_step(em_step, moved, arrays), expected)


def ignores_the_order_of_points(
    em_step: EmStep, problem: Problem, arrays: bool = False
) -> None:
    shuffled = problem._replace(
        points=Random(0).sample(problem.points, len(problem.points))
    )
    _assert_same(_step(em_step, shuffled, arrays), _step(em_step, problem, arrays))


PROPERTIES = [
    matches_reference,
    likelihood_never_decreases,
    one_component_gives_ml_estimate,
    priors_sum_to_one,
    moves_with_the_data,
    ignores_the_order_of_points,
]


def _step(em_step: EmStep, problem: Problem, arrays: bool) -> Array:
    return answer_table(em_step(*problem.arguments(arrays)), *np.shape(problem.means))


def _assert_same(theirs: Array, expected: Array) -> None:
    if difference := first_difference(theirs, expected):
        raise AssertionError(f"there is a difference in {difference}")
