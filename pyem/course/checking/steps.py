"""The checks of the E-step, the M-step, and the two fused into one function.

`Step` compares three answers on each case: the student's, the right one, and that of a
`mistakes.Program` with some mistake built in. If the student's differs from the right
one, the programs are searched for one that agrees with it, which names the mistake. The
checks in `start`, `density` and `likelihood` are subclasses too.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import answers, mistakes
from .answers import USUAL, Unreadable
from .inspection import code_behind, returned_by
from .mistakes import HARMLESS, Mistake, Program
from .names import SPREADS, slot_of, spread_named
from .prints import Prints
from .problems import ROUNDING, Answer, Case, differing, first_difference, mild_cases
from .reading import Reading
from .trials import NAMED, RAISED, WRONG, Failure, Trial

INEXACT = (
    "Its last digits differ, as with float32 or a tiny epsilon. That does no harm."
)
FAR = (
    "Optional: it is right, but no longer so once a point is far from every mean.\n"
    "There each density rounds to 0. Use logarithms, as the reference's _guard does."
)


@dataclass
class Habits:
    """What one of a student's functions shows about the others. All trials share it."""

    d: int = 2  # the dimension of the test points
    spread: str | None = None  # which of SPREADS the student's steps take, if known
    matrices: bool | None = None  # whether the widths last returned were matrices
    full: bool = False  # whether the student fits full covariances, and not circles


class Step(Trial):
    """The trial of one part of EM.

    A subclass supplies the three answers to a case: `theirs`, `right` and `modelled`.
    """

    suspected: tuple[str, ...]  # the steps whose mistakes can show here
    meets_far_points = True  # whether to try it on a far point, and advise if it fails
    # The roles of the arguments that the function must not change.
    kept: tuple[str, ...] = ("points", "means", "priors", *SPREADS)

    def __init__(self, reading: Reading, prints: Prints, habits: Habits) -> None:
        super().__init__(reading, prints)
        self.habits = habits
        self.returned: Any = None  # the result of the function's last call

    def theirs(self, case: Case) -> Answer:
        """Run the student's function on the case, and return its answer."""
        raise NotImplementedError

    def right(self, case: Case, theirs: Answer) -> Answer:
        """Return the right answer, in the same form as the student's, `theirs`."""
        raise NotImplementedError

    def modelled(self, program: Program, case: Case) -> Answer:
        """Return the answer that `program`, with its mistakes, would give."""
        raise NotImplementedError

    def narrowed(self, case: Case) -> str:
        """Return a hint on where to look, for a mistake that matches no known one."""
        return ""

    def cases(self) -> Iterator[Case]:
        """Yield the mild cases, and tilted ones if the student fits whole matrices."""
        yield from mild_cases(self.habits.d)
        if self.habits.full and self.reading.spread == "covariances":
            yield from (
                replace(case, skew=0.3) for case in mild_cases(self.habits.d)[-9:-3]
            )

    def given(self, case: Case) -> dict[str, Any]:
        roles = "points", "means", self.reading.spread, "priors"
        return {role: getattr(case, role) for role in roles}

    def run(self, case: Case) -> Any:
        """Call the function on the case, check its arguments, and return its result."""
        self.arguments = self.reading.arguments(case.by_role())
        self.returned = self.call(self.arguments)
        self.require_unchanged(self.arguments, case.by_role())
        return self.returned

    def require_unchanged(
        self, arguments: dict[str, Any], values: dict[str, Any]
    ) -> None:
        """Raise Failure if the call changed an argument that it should have kept.

        The student's own loop would go on with the changed values. `values` is what the
        `arguments` were built from.
        """
        fresh = self.reading.arguments(values)
        for role in arguments.keys() & self.kept:
            before, after = (
                answers.numbers(fresh[role]),
                answers.numbers(arguments[role]),
            )
            if after is None or not np.array_equal(before, after):  # type: ignore[arg-type]
                name = f"it changes the {role} that it is given"
                remedy = (
                    "An operator such as -= changes the caller's array. Make a new one."
                )
                raise Failure(NAMED, name, mistakes.known(name, remedy))

    def check(self, case: Case) -> None:
        self.judge(self.theirs(case), case)

    def judge(
        self, theirs: Answer, case: Case, epsilons: Sequence[Mistake] = HARMLESS
    ) -> None:
        """Raise Failure unless `theirs` is right, or differs only by one of `epsilons`.

        An answer that passes, but differs by more than rounding, earns a note.
        """
        right = self.right(case, theirs)
        difference = first_difference(theirs, right)
        if difference and not any(self.explains([e], theirs, case) for e in epsilons):
            headline = re.split(" of |\n", difference)[0] + " is wrong"
            raise Failure(WRONG, headline, f"The first difference is in {difference}")
        if differing(theirs, right, most=ROUNDING):
            self.notes[INEXACT] = None

    def accepts(self, theirs: Answer, case: Case) -> bool:
        """Whether `judge` lets the answer pass."""
        with suppress(Failure):
            self.judge(theirs, case)
            return True
        return False

    def explains(self, found: Sequence[Mistake], theirs: Answer, case: Case) -> bool:
        """Whether a program with the mistakes `found` gives the student's answer."""
        return not differing(
            theirs, self.modelled(Program(found, "covariance" in theirs), case)
        )

    def diagnose(self, failure: Failure, case: Case) -> Failure:
        """Name the mistake, or pair of mistakes, behind wrong numbers; or give a hint.

        A mistake must explain the answers on up to three other cases too, so that it
        does not match by chance.
        """
        if failure.stage != WRONG:
            return failure
        seen = []
        for other in case, *mild_cases(self.habits.d)[9:18:3]:
            with suppress(Failure, Unreadable):  # A wrong program may break down.
                seen.append((self.theirs(other), other))
        for found in mistakes.suspects(*self.suspected) if seen else ():
            if all(self.explains(found, *pair) for pair in seen):
                names = " and ".join(dict.fromkeys(m.name for m in found))
                return Failure(
                    NAMED, names, f"{failure.detail}\n\n{mistakes.named(found)}"
                )
        unknown = "This matches no mistake that we know."
        with suppress(Failure, Unreadable):
            unknown = f"{unknown} {self.narrowed(case)}".strip()
        return Failure(WRONG, failure.headline, f"{failure.detail}\n\n{unknown}")

    def advise(self) -> None:
        """Note an added epsilon, and any failure on a point far from every mean."""
        added = r"(?i)\+=? *(1e-\d|eps|(np\.)?finfo)"
        if not self.notes and re.search(added, code_behind(self.reading.function)):
            self.notes["It adds a tiny epsilon. That does no harm on mild inputs."] = (
                None
            )
        if self.meets_far_points:
            far = mild_cases(self.habits.d)[12].with_a_far_point()
            notes = dict(self.notes)  # Any note that `judge` adds here is discarded.
            try:
                self.judge(self.theirs(far), far, epsilons=())
            except (Failure, Unreadable) as failure:
                outcome = getattr(failure, "headline", failure)
                notes[f"{FAR}\n\n{self.shown(far)}\n\nOn that input: {outcome}"] = None
            self.notes = notes


class EStep(Step):
    """The trial of an E-step, whose answer is the "posterior", (n, k)."""

    part, suspected = "e_step", ("density", "e_step")

    def theirs(self, case: Case) -> Answer:
        n, k = case.posteriors.shape
        return {"posterior": answers.table(self.run(case), n, k, "posteriors")}

    def right(self, case: Case, theirs: Answer) -> Answer:
        return {"posterior": case.posteriors}

    def modelled(self, program: Program, case: Case) -> Answer:
        return {"posterior": program.e_step(case)}

    def narrowed(self, case: Case) -> str:
        if np.allclose(self.theirs(case)["posterior"].sum(axis=1), 1):
            return "The posteriors sum to 1, so it is in the products p(x|j) P(j)."
        return (
            "Each point's posteriors should sum to 1, so look at p(x) and the division."
        )


class MStep(Step):
    """The trial of an M-step, which is given the right posteriors.

    Its answer is the new "mean", "sigma" and "prior", and any full "covariance".
    """

    part, meets_far_points = "m_step", False
    suspected: tuple[str, ...] = ("m_step",)
    kept = ("points",)
    order: tuple[Any, ...] = USUAL  # in which the function takes means, widths, priors

    def spread(self) -> str:
        """Return which of `SPREADS` the function's result is expected to hold.

        That is the kind that it takes, or else the kind that the student's other steps
        take. Failing both, the names in its return statement decide, unless that takes
        a root.
        """
        if set(self.reading.roles.values()) & {*SPREADS, "gaussians"}:
            return self.reading.spread
        returned = returned_by(self.reading.function)
        rooted = re.search(r"sqrt|\*\* *0?\.5", returned)
        return self.habits.spread or (not rooted and spread_named(returned)) or "sigmas"

    def given(self, case: Case) -> dict[str, Any]:
        old = {"means", "gaussians"} & set(self.reading.roles.values())
        given = {"points": case.points, "posteriors": case.posteriors.round(6)}
        return given | (super().given(case) if old else {})

    def theirs(self, case: Case) -> Answer:
        """Run the function, and read its result, or the arguments that it updated."""
        result = self.run(case)
        taken = {
            role: v for role, v in self.arguments.items() if slot_of(role) is not None
        }
        if result is None or isinstance(result, float):  # It may have worked in place.
            fresh = self.reading.arguments(case.by_role())
            if repr(fresh) != repr(self.arguments):
                result = self.arguments.get("gaussians", tuple(taken.values()))
        self.order = tuple(map(slot_of, taken)) if len(taken) == 3 else USUAL
        return self.parameters(result, *case.means.shape)

    def parameters(self, result: Any, k: int, d: int) -> Answer:
        """Read a result as `k` Gaussians, and record its order and kind of widths."""
        answer, self.came, spread = answers.parameters(
            result, k, d, self.spread(), self.order
        )
        names = (("means", spread, "priors")[slot] for slot in self.came)
        each = isinstance(result, list) and all(map(answers.fields_of, result))
        self.returns = f", returning {'Gaussians of ' * each}({', '.join(names)})"
        self.habits.matrices = spread == "covariances"
        self.habits.full |= "covariance" in answer
        return answer

    def right(self, case: Case, theirs: Answer) -> Answer:
        return case.full_step if "covariance" in theirs else case.step

    def modelled(self, program: Program, case: Case) -> Answer:
        return program.m_step(case, case.posteriors)

    def narrowed(self, case: Case) -> str:
        theirs = self.theirs(case)
        if len(case.means) > 1 and not np.ptp(theirs["mean"], axis=0).any():
            return f"All the means are equal, as they are with {mistakes.ALIASED}."
        single = mild_cases(self.habits.d)[6]  # a case with only one component
        wrong = differing(theirs, self.right(case, theirs))
        alone = differing(self.theirs(single), single.step)
        return mistakes.narrowed(wrong, self.part == "em_step", "mean" not in alone)


class EmStep(MStep):
    """The trial of a fused step, which takes the old parameters and returns the new."""

    part, suspected, meets_far_points = "em_step", mistakes.STEP, True

    def given(self, case: Case) -> dict[str, Any]:
        return Step.given(self, case)

    def theirs(self, case: Case) -> Answer:
        """Read the result as an M-step's, and require that it could be passed back in.

        Matrices must come back as matrices. A plain tuple or list must be in the order
        of the arguments, or in the usual order.
        """
        answer = super().theirs(case)
        if self.reading.spread == "covariances" and not self.habits.matrices:
            raise Failure(
                RAISED, "it returns no matrices", "Given matrices, it returns none."
            )
        plain = (
            type(self.returned) in (tuple, list) and "gaussians" not in self.arguments
        )
        if plain and self.came not in (self.order, USUAL):
            raise Unreadable(
                "it must return the parameters in the order that it takes them, "
                f"but it is {self.returns[2:]}"
            )
        return answer

    def modelled(self, program: Program, case: Case) -> Answer:
        return program.em_step(case)
