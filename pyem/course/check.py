"""`pyem check`: compares a student's EM with the reference, and names her mistake."""

import io
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

from .. import fast, reference
from ..files.histories import read_trace
from ..files.tables import read_table
from ..rows import Array
from ..rows.arrays import as_dense
from .mistakes import MISTAKES, Mistake, step, suspects
from .problems import (
    EmStep,
    Problem,
    answer_table,
    as_gaussians,
    as_table,
    first_difference,
    mild_problem,
)

# Points and components, the smallest first, so that a failing input is short.
SIZES = [(5, 2), (6, 2), (4, 1), (9, 3), (12, 2), (25, 4), (40, 3), (60, 5), (150, 2)]


class Verdict(NamedTuple):
    passed: bool
    text: str


def program(path: Path, dims: int) -> Verdict:
    """Run the file, and check its em_step."""
    path.read_bytes()  # A missing file is our error to report, not hers.
    sys.path.insert(0, str(path.resolve().parent))
    try:
        with redirect_stdout(io.StringIO()):
            names = runpy.run_path(str(path), run_name="student")
    except (Exception, SystemExit) as error:
        return Verdict(
            False, f"FAILED: loading your file raised this.\n\n{_hers(error)}"
        )
    if not callable(names.get("em_step")):
        return Verdict(
            False,
            f"FAILED: {path} has no function em_step(points, means, sigmas, priors).",
        )
    return function(names["em_step"], dims)


def function(em_step: EmStep, dims: int = 2) -> Verdict:
    """A program passes if it is right when given lists, or right when given arrays."""
    random = Random(0)
    problems = [mild_problem(n, k, dims, random) for n, k in SIZES for _ in range(3)]
    failures = []
    for arrays in False, True:
        failure = _first_failure(em_step, problems, arrays)
        if failure is None:
            return Verdict(
                True,
                f"PASSED: em_step is right on all {len(problems)} inputs in {dims}-D.",
            )
        failures.append(failure)
    # Report the way of calling that got further. On a tie, go by what she imports.
    if any(value is np for value in getattr(em_step, "__globals__", {}).values()):
        failures.reverse()
    return Verdict(False, max(failures, key=lambda failure: failure[0])[1])


def _first_failure(
    em_step: EmStep, problems: list[Problem], arrays: bool
) -> tuple[tuple[int, int], str] | None:
    """How far the program got, and what to tell its author."""

    def answer(problem: Problem) -> Any:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            return em_step(*problem.arguments(arrays))

    def table(problem: Problem, result: Any) -> Array:
        return answer_table(result, len(problem.means), len(problem.means[0]))

    def explains(mistakes: Sequence[Mistake], problem: Problem) -> bool:
        expected = as_table(
            step(reference, problem.points, problem.gaussians, mistakes)
        )
        return not first_difference(table(problem, answer(problem)), expected)

    for i, problem in enumerate(problems):
        lines = (f"  {name} = {value}" for name, value in problem._asdict().items())
        given = (
            f"this input, as {'NumPy arrays' if arrays else 'lists'}:\n\n"
            + "\n".join(lines)
        )
        try:
            result = answer(problem)
        except (Exception, SystemExit) as error:
            return (
                i,
                0,
            ), f"FAILED: your code raised an exception on {given}\n\n{_hers(error)}"
        try:
            theirs = table(problem, result)
        except ValueError as error:
            return (i, 1), f"FAILED on {given}\n\nThe problem: {error}."
        right = as_table(step(reference, problem.points, problem.gaussians))
        if difference := first_difference(theirs, right):
            found = _identify(explains, problems[i : i + 4])
            text = f"FAILED on {given}\n\nThe first difference is in {difference}"
            return (i, 2 + bool(found)), f"{text}\n\n{_diagnosis(found)}"
    return None


def trace(path: str, data: str) -> Verdict:
    """Check each saved iteration against one right step from the one before."""
    points = as_dense(read_table(data), data)
    saved = read_trace(path, points.shape[1])

    def advance(table: Array, mistakes: Sequence[Mistake] = ()) -> Array:
        return as_table(step(fast, points, as_gaussians(table), mistakes))

    def difference(mistakes: Sequence[Mistake], i: int) -> str | None:
        before, after = saved.tables[i : i + 2]
        right = advance(before, mistakes)
        if not first_difference(after, right, saved.rounding[i + 1]):
            return None
        # Her program had more digits of `before` than we do. See how much each matters.
        slack = saved.rounding[i + 1].copy()
        for index in np.ndindex(before.shape):
            nudged = before.copy()
            nudged[index] += saved.rounding[i][index]
            slack += 1.5 * abs(advance(nudged, mistakes) - right)
        return first_difference(after, right, slack)

    def explains(mistakes: Sequence[Mistake], i: int) -> bool:
        return not difference(mistakes, i)

    steps = range(len(saved.tables) - 1)
    for i in steps:
        where = f"from iteration {saved.iterations[i]} to {saved.iterations[i + 1]}"
        start = "\n".join(
            f"  component {j}: mean {tuple(row[:-2])}, sigma {row[-2]}, prior {row[-1]}"
            for j, row in enumerate(saved.tables[i].tolist())
        )
        try:
            found = difference((), i)
        except ValueError as error:
            return Verdict(
                False, f"FAILED in the step {where}: {error}. It began at:\n\n{start}"
            )
        if found:
            mistakes = _identify(explains, steps[i : i + 3])
            return Verdict(
                False,
                f"FAILED in the step {where}, which began at:\n\n{start}\n\n"
                f"The first difference is in {found}\n\n{_diagnosis(mistakes)}",
            )
    text = f"PASSED: all {len(steps)} steps match the reference, to the digits printed."
    d = points.shape[1]
    harmless = {
        f"the {d}-D normaliser",
        *["the missing 1/d", "sigma divided by d"] * (d == 1),
    }
    hidden = {m.name for m in MISTAKES if _always(explains, [m], steps[:5])} - harmless
    if hidden:
        text += (
            f"\nBut this trace would look the same with: {'; '.join(sorted(hidden))}."
            "\nPrint more digits, or start several components further from the answer."
        )
    return Verdict(True, text)


Explains = Callable[[Sequence[Mistake], Any], bool]


def _always(
    explains: Explains, mistakes: Sequence[Mistake], cases: Sequence[Any]
) -> bool:
    try:
        return all(explains(mistakes, case) for case in cases)
    except (Exception, SystemExit):  # Either program may break down on a case.
        return False


def _identify(explains: Explains, cases: Sequence[Any]) -> Sequence[Mistake]:
    return next((found for found in suspects() if _always(explains, found, cases)), ())


def _diagnosis(mistakes: Sequence[Mistake]) -> str:
    named = (f"This matches a known mistake: {m.name}.\n{m.remedy}" for m in mistakes)
    return "\n\n".join(named) or (
        "This matches no mistake that we know. Compare your posteriors on this input "
        "with pyem.reference.e_step."
    )


def _hers(error: BaseException) -> str:
    """The traceback, less our own frames."""
    report = traceback.TracebackException.from_exception(error)
    ours = (__file__, runpy.__file__, "<frozen runpy>")
    report.stack[:] = [frame for frame in report.stack if frame.filename not in ours]
    return "".join(report.format()).rstrip()
