"""Trying a function under each reading, and telling its author what went wrong."""

from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from typing import Any
from warnings import catch_warnings

from .answers import Unreadable
from .names import signatures
from .prints import Prints
from .reading import Reading
from .results import FAIL, PASS, UNREAD, UNWRITTEN, Result
from .source import her_traceback, in_a_line

RAISED, UNREADABLE, WRONG, NAMED = range(4)  # how far a failing reading got


class Failure(Exception):
    def __init__(self, stage: int, headline: str, detail: str) -> None:
        super().__init__(detail)
        self.stage, self.headline, self.detail = stage, headline, detail


class Trial:
    """One function under one reading. Subclasses give `cases`, `check` and `given`."""

    part: str

    def __init__(self, reading: Reading, prints: Prints) -> None:
        self.reading, self.prints = reading, prints
        self.notes: dict[str, None] = {}  # for a program that passes
        self.stage = NAMED  # of its failure, if it has one
        self.returns = ""  # how its result was read

    def cases(self) -> Iterable[Any]:
        raise NotImplementedError

    def check(self, case: Any) -> None:
        """Raises Failure or Unreadable."""
        raise NotImplementedError

    def given(self, case: Any) -> dict[str, Any]:
        """The input, to show."""
        raise NotImplementedError

    def diagnose(self, failure: Failure, case: Any) -> Failure:
        return failure

    def advise(self) -> None:
        """Add to the notes, once all is known to be right."""

    def call(self, arguments: dict[str, Any]) -> Any:
        prints = self.prints
        with (
            redirect_stdout(prints),
            redirect_stderr(prints),
            catch_warnings(action="ignore"),
        ):
            try:
                result = self.reading.call(arguments)
                return tuple(result) if isinstance(result, Iterator) else result
            except NotImplementedError:
                raise
            except (Exception, SystemExit) as error:
                detail = f"Your code raised an exception.\n\n{her_traceback(error)}"
                raise Failure(RAISED, in_a_line(error), detail) from None

    def attempt(self, case: Any) -> Failure | None:
        self.prints.reset()
        try:
            self.check(case)
        except Unreadable as error:
            text = str(error)
            return Failure(
                UNREADABLE, text.splitlines()[0][:120], f"The problem: {text}"
            )
        except Failure as failure:
            return failure
        return None

    def shown(self, case: Any) -> str:
        values = (
            getattr(v, "tolist", lambda v=v: v)() for v in self.given(case).values()
        )
        return "\n".join(
            f"  {n} = {v}"[:2000] for n, v in zip(self.given(case), values)
        )

    def result(self, status: str, headline: str = "", detail: str = "") -> Result:
        notes = list(self.notes) if status == PASS else []
        return Result(
            self.part, status, headline, detail, f"{self.reading}{self.returns}", notes
        )


def best_of(trials: Iterable[Trial]) -> tuple[Trial, Result]:
    """The first reading that is right, or else the one that got furthest."""
    failures = []
    for trial in trials:
        try:
            for passed, case in enumerate(trial.cases()):
                if failure := trial.attempt(case):
                    printed = str(trial.prints)
                    failures.append(
                        (passed, trial.diagnose(failure, case), trial, case, printed)
                    )
                    break
            else:
                trial.advise()
                return trial, trial.result(PASS, "with advice" * bool(trial.notes))
        except NotImplementedError:
            return trial, Result(
                trial.part, UNWRITTEN, f"{trial.reading.name} is empty"
            )
    _, failure, trial, case, printed = max(failures, key=lambda f: (f[0], f[1].stage))
    trial.stage = failure.stage
    blocks = [
        f"It fails on this input:\n\n{trial.shown(case)}",
        failure.detail,
        printed,
    ]
    status = FAIL
    if trial.reading.guessed and failure.stage != NAMED:  # The fault may be ours.
        blocks.append(f"Its parameters' names were not clear. {signatures(trial.part)}")
        status = FAIL if trial.part == "em_step" else UNREAD
    return trial, trial.result(
        status, failure.headline, "\n\n".join(filter(None, blocks))
    )
