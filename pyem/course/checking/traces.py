"""Checks a table of iterations, which a program in any language may have written.

The table, or "trace", has each component's mean, sigma and prior at each iteration.
Each iteration is compared with one right step from the iteration before, so an early
error does not spoil the later comparisons. The table holds rounded numbers, so the
comparison allows "slack": the difference that the rounding of both iterations could
explain. A wrong step is matched against the programs in `mistakes`.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ... import fast
from ...files.histories import SavedTrace, read_trace
from ...files.tables import read_table
from ...rows import Array
from ...rows.arrays import as_dense
from . import mistakes
from .mistakes import MISTAKES, STEP, Mistake, Program
from .problems import Answer, Case, as_answer, differing, first_difference, mild_cases

Step = Callable[[Case], Answer]
# Pairs of mistakes are tried only up to this many points x components.
MOST_FOR_PAIRS = 50_000


def check(path: str, data: str) -> tuple[bool, str]:
    """Check the trace in the file `path`, which was run on the points in `data`.

    Returns whether it passed, and the report to print.
    """
    points = as_dense(read_table(data), data)
    trace = _Trace(points, read_trace(path, points.shape[1]))
    with np.errstate(all="ignore"):
        if failure := trace.wrong_step() or trace.wrong_likelihood():
            return False, failure
        return True, trace.verdict()


def _gaussians(case: Case) -> list[fast.Gaussian]:
    return list(map(fast.Gaussian, case.means.tolist(), case.sigmas, case.priors))


def _right_step(case: Case) -> Answer:
    return as_answer(fast.fit(case.points, _gaussians(case), 1)[1])


def _right_likelihood(case: Case) -> Answer:
    return {
        "log-likelihood": np.array([fast.log_likelihood(case.points, _gaussians(case))])
    }


def _answer(table: Array) -> Answer:
    """Split one iteration's table, (k, d + 2), into its means, sigmas and priors."""
    return {"mean": table[:, :-2], "sigma": table[:, -2], "prior": table[:, -1]}


class _Trace:
    """A saved trace with its points, (n, d). Step i leads from table i to i + 1."""

    def __init__(self, points: Array, saved: SavedTrace) -> None:
        self.points = points
        self.saved = saved
        self.steps = range(len(saved.tables) - 1)

    def case(self, table: Array) -> Case:
        return Case(self.points, table[:, :-2], table[:, -2], table[:, -1])

    def difference(
        self, step: Step, i: int, theirs: Answer, digits: Answer
    ) -> str | None:
        """Describe how `theirs` differs from `step` of table i, or return None.

        `digits` is how far each number of `theirs` may be off through being rounded.
        """
        before, rounding = self.saved.tables[i], self.saved.rounding[i]
        right, slack = step(self.case(before)), dict(digits)
        if not differing(theirs, right, slack):
            return None
        # The student's program had more digits of `before` than the table has. Nudge
        # each number by its rounding, and add the effect to the slack. That is slow, so
        # skip it for a suspected mistake that is off by more than half.
        hopeless = step is not _right_step and differing(theirs, right, slack, 0.5)
        for index in () if hopeless else np.ndindex(before.shape):
            nudged = before.copy()
            nudged[index] += rounding[index]
            for name, value in step(self.case(nudged)).items():
                slack[name] = slack[name] + 1.5 * abs(value - right[name])
        return first_difference(theirs, right, slack)

    def step_difference(self, step: Step, i: int) -> str | None:
        """Describe how table i + 1 differs from `step` of table i, or return None."""
        after = self.saved.tables[i + 1], self.saved.rounding[i + 1]
        return self.difference(step, i, *map(_answer, after))

    def explains(self, found: Sequence[Mistake], steps: range) -> bool:
        """Whether a program with the mistakes `found` would take all these steps."""
        return not any(self.step_difference(Program(found).em_step, i) for i in steps)

    def wrong_step(self) -> str | None:
        """Return the report on the first wrong step, or None if all are right."""
        for i in self.steps:
            first, second = self.saved.iterations[i : i + 2]
            start = "\n".join(
                f"  component {j}: mean {tuple(mean)}, sigma {sigma}, prior {prior}"
                for j, (*mean, sigma, prior) in enumerate(self.saved.tables[i].tolist())
            )
            where = f"FAILED in the step from iteration {first} to {second}"
            try:
                difference = self.step_difference(_right_step, i)
            except ValueError as error:
                return f"{where}: {error}. It began at:\n\n{start}"
            if difference:
                return (
                    f"{where}, which began at:\n\n{start}\n\n"
                    f"The first difference is in {difference}\n\n{self.diagnosis(i)}"
                )
        return None

    def diagnosis(self, i: int) -> str:
        """Name the mistakes that explain step i and the next two, if any do."""
        small = len(self.points) * self.saved.tables.shape[1] <= MOST_FOR_PAIRS
        for found in mistakes.suspects(*STEP):
            if (small or len(found) == 1) and self.explains(
                found, self.steps[i : i + 3]
            ):
                return mistakes.named(found)
        return "This matches no mistake that we know."

    def wrong_likelihood(self) -> str | None:
        """Return the report on a wrong log-likelihood, or None if none is wrong.

        A program may print it for the row's own parameters, or for those of the
        iteration before, whose E-step found it. Either passes, if it holds throughout.
        """
        values, digits = self.saved.log_likelihoods, self.saved.their_rounding
        if values is None:
            return None

        def first_fault(lag: int) -> tuple[int, str] | None:
            # A program may have had none to print at the start.
            first = lag or int(not np.isfinite(values[0]).all() or not values[0].any())
            for i in range(first, len(values)):
                for value in np.unique(values[i]):
                    theirs = {"log-likelihood": np.array([value])}
                    slack = {"log-likelihood": digits[i].max()}
                    if text := self.difference(
                        _right_likelihood, i - lag, theirs, slack
                    ):
                        return i, text
            return None

        if not (own := first_fault(0)) or not (lagged := first_fault(1)):
            return None
        i, text = lagged if lagged[0] > own[0] + 1 else own
        return (
            "FAILED: every step is right, but not the log-likelihood of iteration "
            f"{self.saved.iterations[i]}.\n\nThe difference is in {text}\n\n"
            "It is SUM_n ln SUM_j p(x_n|j) P(j), with the whole normaliser in p(x|j)."
        )

    def verdict(self) -> str:
        """Return the report on a pass, with any mistakes that it cannot rule out."""
        text = f"PASSED: all {len(self.steps)} steps are right, to the digits printed."
        text += " So is the log-likelihood." * (self.saved.log_likelihoods is not None)
        hidden = {
            m.name
            for m in _visible(self.points.shape[1])
            if self.explains([m], self.steps[:5])
        }
        if hidden:
            text += (
                f"\nBut it would look the same with: {'; '.join(sorted(hidden))}."
                "\nPrint more digits, or start several components further off."
            )
        return text


def _visible(d: int) -> list[Mistake]:
    """Return the mistakes that change a step at all, in d dimensions."""
    case = mild_cases(d)[9]
    return [
        m
        for m in MISTAKES
        if m.step in STEP and differing(Program([m]).em_step(case), case.step)
    ]
