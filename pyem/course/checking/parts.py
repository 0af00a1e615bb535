"""Finds the assignment's parts among a student's functions, and checks each alone.

A function belongs to a part if its name matches a pattern in `names`. `Submission`
builds a trial for each reading of the function, and `trials.best_of` judges them. The
checks share what they learn, so that one bug does not fail several parts: while other
parts are checked, a wrong density is replaced with a right one.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import likelihood, steps
from .density import Density
from .inspection import (
    Function,
    code_behind,
    code_of,
    is_empty,
    is_student_function,
    names_of,
)
from .names import PARTS, SPREADS, part_named, signatures
from .perceptron import Perceptron
from .prints import Prints
from .reading import readings
from .results import ABSENT, FAIL, PASS, UNREAD, UNWRITTEN, Result
from .start import Start
from .trials import WRONG, Trial, best_of

# The class that checks each part of EM. The perceptron's check is not a Step.
STEPS: dict[str, type[steps.Step]] = {
    "start": Start,
    "density": Density,
    "e_step": steps.EStep,
    "m_step": steps.MStep,
    "em_step": steps.EmStep,
    "log_likelihood": likelihood.LogLikelihood,
}


# The order of checking. The M-step comes early, because its result shows whether the
# student's widths are numbers or matrices.
ORDER = "start", "m_step", *(part for part in PARTS if part not in ("start", "m_step"))


class Submission:
    """One student's functions, sorted by part, and what the checks have learnt so far.

    `namespaces` holds the globals of each loaded file, `d` is the dimension of the test
    points, and `prints` collects the functions' output.
    """

    def __init__(
        self, namespaces: Iterable[dict[str, Any]], d: int, prints: Prints
    ) -> None:
        self.namespaces = list(namespaces)
        self.prints = prints
        self.functions: dict[str, list[Function]] = {part: [] for part in PARTS}
        self.files: dict[Function, str] = {}  # the file that each was first found in
        for names in self.namespaces:
            for name, value in names.items():
                if (
                    (part := part_named(name))
                    and is_student_function(value)
                    and value not in self.files
                ):
                    self.files[value] = os.path.basename(names.get("__file__", ""))
                    self.functions[part].append(value)
        spreads = (
            reading.spread
            for part in ("e_step", "em_step", "log_likelihood")
            for function in self.functions[part]
            for reading in readings(function, part)[:1]
            if set(reading.roles.values()) & set(SPREADS)
        )
        self.habits = steps.Habits(d, next(spreads, None))
        self.wrong: dict[Function, Trial] = {}  # each failed function's best trial
        self.scoring: list[steps.Step] = []  # steps that return a log-likelihood too

    def check(self, part: str) -> Result:
        """Check one part, and return its result.

        If several files define it, as when a draft is handed in too, the best counts.
        """
        by_file: dict[str, list[Function]] = {}
        for function in self.functions[part]:
            by_file.setdefault(self.files[function], []).append(function)
        with np.errstate(all="ignore"):
            results = {file: self._together(part, own) for file, own in by_file.items()}
            if len(results) < 2:
                return next(iter(results.values()), None) or self._together(part, [])
        best = PASS, FAIL, UNWRITTEN, UNREAD
        file = min(results, key=lambda file: best.index(results[file].status))
        which = f"in {file}, the best of {', '.join(results)}"
        return results[file]._replace(
            headline=f"{results[file].headline} {which}".strip()
        )

    def _together(self, part: str, functions: list[Function]) -> Result:
        """Check one file's `functions` for a part, and return the worst result.

        If the function with the usual name passes, others that gave no readable answer
        are taken for helpers, and ignored. Any log-likelihood that a step returns is
        checked as part of the log-likelihood.
        """
        results = {function: self._alone(part, function) for function in functions}
        usual = PARTS[part].signatures[0].partition("(")[0]
        if any(f.__name__ == usual and r.status == PASS for f, r in results.items()):
            results = {
                f: r
                for f, r in results.items()
                if f not in self.wrong or self.wrong[f].stage >= WRONG
            }
        found = list(results.values())
        for step in self.scoring if part == "log_likelihood" else ():
            with self._right_density():
                found.append(best_of([likelihood.Returned(step)])[1])
        worst = FAIL, UNWRITTEN, PASS, UNREAD
        result = min(
            found, key=lambda r: worst.index(r.status), default=Result(part, ABSENT)
        )
        return result._replace(reading="\n".join(r.reading for r in found if r.reading))

    def distrust(self, part: str) -> None:
        """Mark a part that failed in an earlier process as wrong, without running it.

        It may be what crashed that process, or made it hang.
        """
        for function in self.functions[part]:
            self.wrong |= dict.fromkeys([function], *self.trials(part, function)[:1])

    def trials(self, part: str, function: Function) -> list[Trial]:
        """Return a trial for each way of calling `function`, the likeliest first."""
        if part == "perceptron":
            return [Perceptron(r, self.prints) for r in readings(function, part)]
        found = readings(function, part)
        # SciPy's density takes either a matrix or a variance. Code that wrongly gives
        # it a sigma would pass if we handed it matrices, so do not, once we know that
        # the student's widths are numbers.
        if self.habits.matrices is False and part != "em_step":
            found = [r for r in found if r.spread != "covariances"] or found
        return [STEPS[part](r, self.prints, self.habits) for r in found]

    def iteration(self, arrays: bool | None = None) -> list[tuple[Any, Result]]:
        """Return one iteration's steps: the fused step, or else the E- and M-steps.

        Each is its best trial, with that trial's result. `arrays` restricts the
        readings to NumPy arrays, or to lists. Raises ValueError if a step is missing.
        """
        found = []
        for part in ("em_step",) if self.functions["em_step"] else ("e_step", "m_step"):
            trials = [
                trial
                for function in self.functions[part]
                for trial in self.trials(part, function)
                if arrays in (None, trial.reading.arrays)
            ]
            if not trials:
                raise ValueError(f"There is no {part} to run. {signatures(part)}")
            with np.errstate(all="ignore"):
                found.append(best_of(trials))
        return found

    def _alone(self, part: str, function: Function) -> Result:
        """Check one function, and record if it is wrong or returns a likelihood."""
        if is_empty(function):
            return Result(part, UNWRITTEN, f"{function.__name__} is empty")
        headline = f"cannot tell what {function.__name__} takes"
        unread = Result(part, UNREAD, headline, signatures(part))
        if not readings(function, part):
            return unread
        for step in ("e_step", "m_step") if part == "em_step" else ():
            for called in self.functions[step]:
                name = called.__name__
                if (
                    called in self.wrong
                    and called in names_of(function).values()
                    and f"{name}(" in code_of(function)
                ):
                    return Result(part, FAIL, f"it calls {name}, so mend that first")
        with self._right_density() as stood_in:
            trial, result = best_of(self.trials(part, function))
        if stood_in and result.status == FAIL:
            # The function may make up for what the student's density lacks, and so be
            # right only with that density. Try it that way too.
            again = best_of(self.trials(part, function))
            trial, result = again if again[1].status == PASS else (trial, result)
        if part == "density" and trial.stage < WRONG and self._serves(function):
            return unread
        if result.status in (FAIL, UNWRITTEN):
            self.wrong[function] = trial
        if isinstance(trial, steps.EStep | steps.EmStep) and likelihood.is_returned_by(
            trial
        ):
            self.scoring.append(trial)
        return result

    def _serves(self, density: Function) -> bool:
        """Whether some step that calls this density is right.

        If so, the density works, and it is the checker that does not know how to call
        it.
        """
        return any(
            code_of(density) in code_behind(function)
            and (trials := self.trials(part, function))
            and best_of(trials)[1].status == PASS
            for part in ("e_step", "em_step")
            for function in self.functions[part]
        )

    @contextmanager
    def _right_density(self) -> Iterator[bool]:
        """Within the block, replace each wrong density with a right one.

        A bug in the density then does not fail the parts that call it. Yields whether
        anything was replaced.
        """
        swaps = [
            (names, name, function, trial.stand_in)
            for function, trial in self.wrong.items()
            if isinstance(trial, Density)
            for names in (*self.namespaces, names_of(function))
            for name, value in names.items()
            if value is function
        ]
        for names, name, _, right in swaps:
            names[name] = right
        yield bool(swaps)
        for names, name, original, _ in swaps:
            names[name] = original
