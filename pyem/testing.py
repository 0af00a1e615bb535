"""Hypothesis strategies and properties, for testing your own EM step with pytest.

`problems` generates small inputs, and each function in `PROPERTIES` checks one thing
that a correct step of EM for circular Gaussians must do. docs/checking.md has an
example. Your code is called and judged by the same checker as in `pyem check`.

Each property raises AssertionError if it does not hold, and takes these arguments:

- `em_step` takes (points, means, sigmas, priors), and returns the new (means, sigmas,
  priors). Any other signature that `pyem check` understands will do. So will your
  module, if it has an e_step and an m_step.
- `problem` is a `Problem`, such as `problems` generates.
- `arrays` says whether to pass NumPy arrays or lists. By default both are tried.
- `exact` makes a fault of the small differences that `pyem check` allows, which come
  from float32 or from adding an epsilon.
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
SUM_TOLERANCE = 1e-9  # how far the priors' sum may be from 1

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
    """Generate inputs for one step of EM, mild enough to need no logarithms.

    The points have `dims` coordinates, or from 1 to 6 if that is None. With k
    components there are at least k^2 + 3 points, even if `max_points` is fewer.
    """
    d = dims or draw(st.integers(1, 6))
    k = draw(st.integers(1, max_components))
    n = draw(st.integers(k * k + 3, max(k * k + 3, max_points)))
    return mild_problem(n, k, d, Random(draw(st.integers(0, 2**32))))


def passes_check(path: str | PathLike[str], dims: int = 2) -> None:
    """Run `pyem check` on a file, notebook or folder, with points of `dims` columns.

    Raises AssertionError, with the command's report, if the check fails.
    """
    command = [sys.executable, "-m", "pyem", "check", str(path), "--dims", str(dims)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)


def matches_reference(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """The step gives the same parameters as the reference's step.

    This is the only property that catches every mistake.
    """
    case = Case.of(problem)
    theirs = _take_step(em_step, problem, arrays, exact)
    _assert_same(theirs, case.full_step if "covariance" in theirs else case.step)


def likelihood_never_decreases(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """The log-likelihood after the step is no lower than before, but for rounding."""
    case = Case.of(problem)
    new = _take_step(em_step, problem, arrays, exact)
    before, after = case.log_likelihood, case.after(new).log_likelihood
    if not after >= before - 1e-10 * abs(before):
        raise AssertionError(f"the log-likelihood fell from {before} to {after}")


def one_component_gives_ml_estimate(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """With one component, a single step gives the sample's own mean and sigma.

    The step starts from the problem's first component.
    """
    single = Problem(problem.points, problem.means[:1], problem.sigmas[:1], [1.0])
    X = np.array(problem.points)
    sigma = np.sqrt(X.var(axis=0).mean(keepdims=True))
    estimate = {"mean": X.mean(axis=0)[None], "sigma": sigma, "prior": np.ones(1)}
    _assert_same(_take_step(em_step, single, arrays, exact), estimate)


def priors_sum_to_one(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """The new priors sum to 1."""
    total = _take_step(em_step, problem, arrays, exact)["prior"].sum()
    if not abs(total - 1) < SUM_TOLERANCE:
        raise AssertionError(f"the priors sum to {total}")


def moves_with_the_data(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """Rotating, scaling and shifting the input does the same to the output."""
    d = len(problem.means[0])
    scale = 1.7
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(d, d)))[0]

    def move(rows: Any) -> Any:
        return scale * np.array(rows) @ rotation + np.arange(1, d + 1)

    points, means = move(problem.points).tolist(), move(problem.means).tolist()
    moved = Problem(points, means, [scale * s for s in problem.sigmas], problem.priors)
    plain = _take_step(em_step, problem, arrays, exact)
    expected = {
        "mean": move(plain["mean"]),
        "sigma": scale * plain["sigma"],
        "prior": plain["prior"],
    }
    _assert_same(_take_step(em_step, moved, arrays, exact), expected)


def ignores_the_order_of_points(
    em_step: EmStep, problem: Problem, arrays: bool | None = None, exact: bool = False
) -> None:
    """Shuffling the points does not change the step's result."""
    shuffled = problem._replace(
        points=Random(0).sample(problem.points, len(problem.points))
    )
    _assert_same(*(_take_step(em_step, p, arrays, exact) for p in (shuffled, problem)))


PROPERTIES = [
    matches_reference,
    likelihood_never_decreases,
    one_component_gives_ml_estimate,
    priors_sum_to_one,
    moves_with_the_data,
    ignores_the_order_of_points,
]


def _take_step(
    em_step: EmStep, problem: Problem, arrays: bool | None, exact: bool
) -> Answer:
    """Take one step of the user's EM, and return its "mean", "sigma" and "prior".

    Unless `exact`, a result that `pyem check` would accept is replaced by the right
    one, so that the properties see no harmless difference. Raises AssertionError if the
    user's code raises, or returns something that cannot be read.
    """
    case = Case.of(problem)
    # There is either an E-step and then an M-step, or only a fused step.
    *e_steps, last = _best_readings(em_step, case.points.shape[1], arrays)
    try:
        with np.errstate(all="ignore"):
            for e_step in e_steps:
                theirs = e_step.theirs(case)
                if exact or not e_step.accepts(theirs, case):
                    case = case.with_posteriors(theirs["posterior"])
            theirs = last.theirs(case)
            if exact or not last.accepts(theirs, case):
                return theirs
            return last.right(case, theirs)
    except (Failure, Unreadable) as failure:
        raise AssertionError(str(failure)) from None


@lru_cache
def _best_readings(em_step: EmStep, d: int, arrays: bool | None) -> list[Step]:
    """Return the fused step, or the two steps, called as `pyem check` calls them.

    Finding how to call a function means trying it on many inputs, so this is cached.
    """
    if isinstance(em_step, ModuleType):
        submission = Submission([vars(em_step)], d, Prints())
    else:
        submission = Submission([], d, Prints())
        submission.functions["em_step"].append(em_step)
    return [step for step, _ in submission.iteration(arrays)]


def _assert_same(theirs: Answer, expected: Answer) -> None:
    if difference := first_difference(theirs, expected, most=1e-6):
        raise AssertionError(f"there is a difference in {difference}")
