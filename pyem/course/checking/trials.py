"""Tries a function under each reading, and tells its author what went wrong.

The checker cannot be sure how a function wants to be called, so `best_of` runs one
`Trial` for each reading. The function passes if any reading gives the right answers on
every case. Otherwise the report shows the reading that got furthest, since that is most
likely the one that the student meant. `steps` and `perceptron` have the subclasses that
check each part.
"""

from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from typing import Any
from warnings import catch_warnings

from .answers import Unreadable
from .names import signatures
from .prints import Prints
from .reading import Reading
from .results import FAIL, PASS, UNREAD, UNWRITTEN, Result
from .source import in_a_line, student_traceback

# The stages of failure, by how far the reading got: the function raised an exception;
# its result could not be read; its numbers were wrong; or they match a known mistake.
RAISED, UNREADABLE, WRONG, NAMED = range(4)


class Failure(Exception):
    """A function failed on one case: at which stage, in a few words, and in full."""

    def __init__(self, stage: int, headline: str, detail: str) -> None:
        super().__init__(detail)
        self.stage, self.headline, self.detail = stage, headline, detail


class Trial:
    """The test of one function under one reading.

    A subclass supplies `cases`, `check` and `given`, and may add `diagnose` and
    `advise`.
    """

    part: str

    def __init__(self, reading: Reading, prints: Prints) -> None:
        self.reading, self.prints = reading, prints
        self.notes: dict[str, None] = {}  # an ordered set of advice, shown on a pass
        self.stage = NAMED  # of its failure, if it has one
        self.returns = ""  # how its result was read

    def cases(self) -> Iterable[Any]:
        """Return the inputs to try, in order."""
        raise NotImplementedError

    def check(self, case: Any) -> None:
        """Run the function on one case. Raise Failure or Unreadable if it is wrong."""
        raise NotImplementedError

    def given(self, case: Any) -> dict[str, Any]:
        """Return the case's inputs by name, to show in a report."""
        raise NotImplementedError

    def diagnose(self, failure: Failure, case: Any) -> Failure:
        """Return the failure, with the mistake named if it can be identified."""
        return failure

    def advise(self) -> None:
        """Add any advice to the notes. This is called once every case has passed."""

    def call(self, arguments: dict[str, Any]) -> Any:
        """Call the student's function with `arguments`, by role, and return its result.

        Its output goes to `prints`, and an iterator is returned as a tuple. An
        exception becomes a Failure, except NotImplementedError, which means that the
        function is not written yet.
        """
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
                detail = f"Your code raised an exception.\n\n{student_traceback(error)}"
                raise Failure(RAISED, in_a_line(error), detail) from None

    def attempt(self, case: Any) -> Failure | None:
        """Check one case, and return its failure, or None if it passes."""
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
        """Return the case's inputs as lines of `name = value`."""
        values = (
            getattr(v, "tolist", lambda v=v: v)() for v in self.given(case).values()
        )
        return "\n".join(
            f"  {n} = {v}"[:2000] for n, v in zip(self.given(case), values)
        )

    def result(self, status: str, headline: str = "", detail: str = "") -> Result:
        """Return this trial's `Result`. Only a pass carries the notes."""
        notes = list(self.notes) if status == PASS else []
        return Result(
            self.part, status, headline, detail, f"{self.reading}{self.returns}", notes
        )


def best_of(trials: Iterable[Trial]) -> tuple[Trial, Result]:
    """Return the first trial that passes, or else the furthest, with its result.

    The furthest is the one that passed the most cases, and then failed at the latest
    stage. There must be at least one trial.
    """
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
    if trial.reading.guessed and failure.stage != NAMED:
        # The checker guessed at the arguments, so the fault may be its own.
        blocks.append(f"Its parameters' names were not clear. {signatures(trial.part)}")
        status = FAIL if trial.part == "em_step" else UNREAD
    return trial, trial.result(
        status, failure.headline, "\n\n".join(filter(None, blocks))
    )
