"""Finds the assignment's parts among a student's functions, and checks each alone."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import likelihood, steps
from .density import Density
from .inspection import Function, code_behind, code_of, is_empty, is_hers, names_of
from .names import PARTS, SPREADS, part_named, signatures
from .perceptron import Perceptron
from .prints import Prints
from .reading import readings
from .results import ABSENT, FAIL, PASS, UNREAD, UNWRITTEN, Result
from .start import Start
from .trials import WRONG, Trial, best_of

STEPS: dict[str, type[steps.Step]] = {
    "start": Start,
    "density": Density,
    "e_step": steps.EStep,
    "m_step": steps.MStep,
    "em_step": steps.EmStep,
    "log_likelihood": likelihood.LogLikelihood,
}


# The M-step comes early, since it shows what her widths are.
ORDER = "start", "m_step", *(part for part in PARTS if part not in ("start", "m_step"))


class Submission:
    def __init__(
        self, namespaces: Iterable[dict[str, Any]], d: int, prints: Prints
    ) -> None:
        self.namespaces, self.prints = list(namespaces), prints
        self.functions: dict[str, list[Function]] = {part: [] for part in PARTS}
        self.files: dict[Function, str] = {}  # that each is found in
        for names in self.namespaces:
            for name, value in names.items():
                if (
                    (part := part_named(name))
                    and is_hers(value)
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
        self.wrong: dict[Function, Trial] = {}
        self.scoring: list[steps.Step] = []  # steps that return a log-likelihood too

    def check(self, part: str) -> Result:
        """Where several files have the part, as a draft may, the best counts."""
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
        """All must be right, but for uncallable helpers beside the usual name."""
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
        """It failed in an earlier process, which it may have brought down."""
        for function in self.functions[part]:
            self.wrong |= dict.fromkeys([function], *self.trials(part, function)[:1])

    def trials(self, part: str, function: Function) -> list[Trial]:
        if part == "perceptron":
            return [Perceptron(r, self.prints) for r in readings(function, part)]
        found = readings(function, part)
        # SciPy takes a matrix or a variance, so a sigma put there could pass as either.
        if self.habits.matrices is False and part != "em_step":
            found = [r for r in found if r.spread != "covariances"] or found
        return [STEPS[part](r, self.prints, self.habits) for r in found]

    def iteration(self, arrays: bool | None = None) -> list[tuple[Any, Result]]:
        """Her fused step, or her two steps, each under its best reading."""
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
        if (
            stood_in and result.status == FAIL
        ):  # It may make up for what her density lacks.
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
        """Whether a step that calls it is right. Then it is we who call it wrongly."""
        return any(
            code_of(density) in code_behind(function)
            and (trials := self.trials(part, function))
            and best_of(trials)[1].status == PASS
            for part in ("e_step", "em_step")
            for function in self.functions[part]
        )

    @contextmanager
    def _right_density(self) -> Iterator[bool]:
        """So that a bug in her density does not fail the parts that call it."""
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
        for names, name, hers, _ in swaps:
            names[name] = hers
