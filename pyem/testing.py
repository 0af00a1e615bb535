"""Hypothesis strategies and properties for testing your own EM step with pytest.

An em_step takes (points, means, sigmas, priors), and returns the new (means, sigmas,
priors); or it has another shape that `pyem check` reads. In its place, a property also
takes your module, if that has an e_step and an m_step. Both lists and NumPy arrays are
tried, unless you pass `arrays`. With `exact`, float32 and epsilons are faults.
"""

import subprocess
import sys
from collections.abc import Callable
from functools import lru_cache
from os import PathLike
from random import Random
from types import ModuleType
from typing import Any

import numpy as np

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError(
        "pyem.testing needs hypothesis. Install it with: pip install hypothesis"
    ) from error

from .course.checking.answers import Unreadable
from .course.checking.parts import Submission
from .course.checking.prints import Prints
from .course.checking.problems import (
    Answer,
    Case,
    Problem,
    first_difference,
    mild_problem,
)
from .course.checking.steps import Step
from .course.checking.trials import Failure

EmStep = Callable[..., Any] | ModuleType
EXACTLY = 1e-9

__all__ = [
    "PROPERTIES",
    "Problem",
    "ignores_the_order_of_points",
    "likelihood_never_decreases",
    "matches_reference",
    "moves_with_the_data",
    "one_component_gives_ml_estimate",
    "passes_check",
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


def passes_check(path: str | PathLike[str], dims: int = 2) -> None:
    """Every part of a file, notebook or folder, by `pyem check` itself."""
    command = [sys.executable, "-m", "pyem", "check", str(path), "--dims", str(dims)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)


def matches_reference(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """The one property that no wrong program has."""
    case, theirs = Case.of(problem), _step(em_step, problem, arrays, exact)
    _assert_same(theirs, case.full_step if "covariance" in theirs else case.step)


def likelihood_never_decreases(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    case, new = Case.of(problem), _step(em_step, problem, arrays, exact)
    before, after = case.log_likelihood, case.after(new).log_likelihood
    if not after >= before - 1e-10 * abs(before):
        raise AssertionError(f"the log-likelihood fell from {before} to {after}")


def one_component_gives_ml_estimate(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """In one step, from the problem's first component."""
    single = Problem(problem.points, problem.means[:1], problem.sigmas[:1], [1.0])
    X = np.array(problem.points)
    sigma = np.sqrt(X.var(axis=0).mean(keepdims=True))
    estimate = {"mean": X.mean(axis=0)[None], "sigma": sigma, "prior": np.ones(1)}
    _assert_same(_step(em_step, single, arrays, exact), estimate)


def priors_sum_to_one(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    total = _step(em_step, problem, arrays, exact)["prior"].sum()
    if not abs(total - 1) < EXACTLY:
        raise AssertionError(f"the priors sum to {total}")


def moves_with_the_data(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """Rotating, scaling and shifting the input does the same to the output."""
    d, scale = len(problem.means[0]), 1.7
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(d, d)))[0]

    def move(rows: Any) -> Any:
        return scale * np.array(rows) @ rotation + np.arange(1, d + 1)

    points, means = move(problem.points).tolist(), move(problem.means).tolist()
    moved = Problem(points, means, [scale * s for s in problem.sigmas], problem.priors)
    plain = _step(em_step, problem, arrays, exact)
    expected = {
        "mean": move(plain["mean"]),
        "sigma": scale * plain["sigma"],
        "prior": plain["prior"],
    }
    _assert_same(_step(em_step, moved, arrays, exact), expected)


def ignores_the_order_of_points(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    shuffled = problem._replace(
        points=Random(0).sample(problem.points, len(problem.points))
    )
    _assert_same(*(_step(em_step, p, arrays, exact) for p in (shuffled, problem)))


PROPERTIES = [
    matches_reference,
    likelihood_never_decreases,
    one_component_gives_ml_estimate,
    priors_sum_to_one,
    moves_with_the_data,
    ignores_the_order_of_points,
]


def _step(
    em_step: EmStep, problem: Problem, arrays: bool | None, exact: bool
) -> Answer:
    """Her answer, less any difference that `pyem check` lets pass."""
    case = Case.of(problem)
    *first, last = _trials(em_step, case.points.shape[1], arrays)
    try:
        with np.errstate(all="ignore"):
            for e_step in first:
                theirs = e_step.theirs(case)
                if exact or not e_step.accepts(theirs, case):
                    case = case.sharing(theirs["posterior"])
            theirs = last.theirs(case)
            return (
                theirs
                if exact or not last.accepts(theirs, case)
                else last.right(case, theirs)
            )
    except (Failure, Unreadable) as failure:
        raise AssertionError(str(failure)) from None


@lru_cache
def _trials(em_step: EmStep, d: int, arrays: bool | None) -> list[Step]:
    """The fused step, or the two steps, read as `pyem check` reads them."""
    if isinstance(em_step, ModuleType):
        submission = Submission([vars(em_step)], d, Prints())
    else:
        submission = Submission([], d, Prints())
        submission.functions["em_step"].append(em_step)
    return [step for step, _ in submission.iteration(arrays)]


def _assert_same(theirs: Answer, expected: Answer) -> None:
    if difference := first_difference(theirs, expected, most=1e-6):
        raise AssertionError(f"there is a difference in {difference}")
