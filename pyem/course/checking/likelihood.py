"""The check of the log-likelihood, SUM_n ln SUM_j p(x_n|j) P(j).

Some students give it a function of its own, which `LogLikelihood` checks. Others return
it from their E-step or fused step, beside the other results. `is_returned_by` detects
that, and `Returned` checks the number.
"""

import re
from contextlib import suppress

import numpy as np

from ...display import brief
from ...examples import full
from . import answers
from .inspection import returned_by
from .mistakes import Program
from .problems import Answer, Case
from .steps import Step

NAME = "log-likelihood"


class LogLikelihood(Step):
    """The trial of a function that returns the total log-likelihood."""

    part, suspected = "log_likelihood", ("density", "log_likelihood")

    def theirs(self, case: Case) -> Answer:
        result = self.run(case)
        for value in result, answers.scalar_in(result):
            if (number := answers.shaped(value, 1)) is not None:
                return {NAME: number}
        raise answers.Unreadable(f"it must return one number, not {brief(result)}")

    def right(self, case: Case, theirs: Answer) -> Answer:
        return {NAME: np.array([case.log_likelihood])}

    def modelled(self, program: Program, case: Case) -> Answer:
        return {NAME: np.array([program.log_likelihood(case)])}


def is_returned_by(step: Step) -> bool:
    """Whether a step that has been run seems to return a log-likelihood too.

    Its last result must include a float, and its return statement a name like ll or
    loglik.
    """
    named = re.search(
        r"(?i)lik|log|(\b|_)ll?h?(\b|_)", returned_by(step.reading.function)
    )
    return bool(named) and answers.scalar_in(step.returned) is not None


class Returned(LogLikelihood):
    """The trial of the log-likelihood that a step returns beside its other results.

    The number may be of the old parameters or the new, and may be the total or the mean
    over the points.
    """

    meets_far_points = False

    def __init__(self, step: Step) -> None:
        super().__init__(step.reading, step.prints, step.habits)
        self.step, self.returns = step, ", returning the log-likelihood too"

    def theirs(self, case: Case) -> Answer:
        self.new = self.step.theirs(case)
        value = answers.scalar_in(self.step.returned) or 0
        return {NAME: np.array([value])}

    def right(self, case: Case, theirs: Answer) -> Answer:
        """Return the allowed value that is nearest to the student's.

        If none is close, this returns the total under the old parameters.
        """
        totals, (value,) = [case.log_likelihood], theirs[NAME]
        # An E-step returns no new parameters, and a wrong step's may be unusable.
        with suppress(KeyError, ValueError, ArithmeticError):
            if "covariance" in self.new:
                parts = (
                    self.new[name].tolist() for name in ("mean", "covariance", "prior")
                )
                totals.append(
                    full.log_likelihood(
                        case.points.tolist(), list(map(full.Gaussian, *parts))
                    )
                )
            else:
                totals.append(case.after(self.new).log_likelihood)
        choices = (total / n for total in totals for n in (1, len(case.points)))
        close = (c for c in choices if abs(c - value) < 1e-4 * (1 + abs(c)))
        return {
            NAME: np.array(
                [min(close, key=lambda c: abs(c - value), default=totals[0])]
            )
        }
