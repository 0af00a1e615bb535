"""What a check found: as text, as a gradebook's row, and in Gradescope's format.

A `Result` is the outcome for one part, and a `Report` holds all of one student's
results and works out the score. Six parts carry equal marks. The fused step, which does
an E-step and an M-step in one function, has no mark of its own, but can earn those of
the parts that it contains.
"""

import re
from collections.abc import Sequence
from textwrap import indent
from typing import Any, NamedTuple

from ...display import printable
from .names import PARTS, signatures

# The statuses of a part.
PASS = "pass"
FAIL = "fail"
UNWRITTEN = "not written"  # Its function is empty, or raises NotImplementedError.
UNREAD = "not read"  # The checker cannot tell how to call its function.
ABSENT = "not found"  # No function has a name that suggests this part.

LOADING = "loading"  # Running the files is reported like a part, before the others.
MARKED = [part for part in PARTS if part != "em_step"]  # the parts that carry marks
FUSED = "density", "e_step", "m_step"  # A right em_step shows these to be right.


class Result(NamedTuple):
    """The outcome of checking one part. `str` gives its explanation."""

    part: str
    status: str
    headline: str = ""  # a few words, for the table of parts
    detail: str = ""  # the failing input, the difference, and any remedy
    reading: str = ""  # how its function was called
    notes: Sequence[str] = ()  # advice, for a part that passes

    def __str__(self) -> str:
        read = self.reading and f"Read as {self.reading}."
        return _safe("\n\n".join(filter(None, (read, self.detail, *self.notes))))


class Replay(NamedTuple):
    """A student's own run of EM, for the playground.

    Each of the `steps` is an iteration's posteriors and its new (means, sigmas,
    priors). The posteriors are None if there is no separate E-step or it failed. The
    parameters are None if the run stopped in that iteration.
    """

    steps: list[tuple[Any, Any]]
    headline: str = ""  # how it parts from the right run, if it does
    frame: int = 0  # where it parts: 1 is the first E-step, 2 the first M-step, ...


class Report(NamedTuple):
    """One submission's results, by part. `str` gives the text for the student."""

    name: str
    results: dict[str, Result]
    imports_pyem: bool = False

    def having(self, *statuses: str) -> list[Result]:
        """Return the results with these statuses, in the assignment's order.

        Loading is included only if it went wrong.
        """
        order = LOADING, *PARTS
        results = (self.results.get(part, Result(part, ABSENT)) for part in order)
        return [r for r in results if r.status in statuses and r[:2] not in _DULL]

    @property
    def passed(self) -> bool:
        """Whether some part passed, and none failed or was left empty."""
        return bool(self.having(PASS)) and not self.having(FAIL, UNWRITTEN)

    def status(self, part: str) -> str:
        """Return a part's status. The fused step's counts for a part that it contains.

        That applies only if the part has no function of its own that could be read.
        """
        own = self.results.get(part, Result(part, ABSENT)).status
        if part in FUSED and own in (ABSENT, UNREAD) and "em_step" in self.results:
            return self.results["em_step"].status.replace(ABSENT, own)
        return own

    def points(self) -> dict[str, int]:
        """Return 1 or 0 for each marked part.

        If the E-step earns its point and yet the fused step fails, the M-step gets 0,
        so that a wrong fused step cannot go with full marks.
        """
        marks = {part: int(self.status(part) == PASS) for part in MARKED}
        if self.status("em_step") == FAIL and marks["e_step"]:
            marks["m_step"] = 0
        return marks

    @property
    def score(self) -> int:
        """The percentage of the marked parts that earn their point."""
        return round(100 * sum(self.points().values()) / len(MARKED))

    @property
    def message(self) -> str:
        """One line for the gradebook, which names each part that has a problem."""
        troubles = self.having(FAIL, UNWRITTEN, UNREAD)
        said = [f"{r.part}: {r.headline or r.status}" for r in troubles]
        said = said or [
            "all that was found is right" if self.passed else "no part was found"
        ]
        return printable("; ".join(["imports pyem"] * self.imports_pyem + said))

    def __str__(self) -> str:
        if self.passed:
            verdict = "PASSED: every part that was found is right."
        elif failed := self.having(FAIL):
            verdict = f"FAILED: {_titles(failed)}."
        elif self.having(UNWRITTEN):
            verdict = "NOT FINISHED: fill in the functions, and check again as you go."
        else:
            verdict = (
                f"FAILED: {self.name} has no function em_step, nor any other part."
            )
        found = self.having(PASS, FAIL, UNWRITTEN, UNREAD)
        lines = [
            f"  {_titles([r]):20}{r.status:13}{r.headline}".rstrip() for r in found
        ]
        blocks = [verdict, "\n".join(lines)]
        missing = [
            Result(part, ABSENT) for part in MARKED if self.status(part) == ABSENT
        ]
        if missing and self.status(LOADING) != FAIL:
            blocks.append(f"Not found, so not checked: {_titles(missing)}.")
            blocks += [signatures(*PARTS)] * (not found)
        blocks += ["It imports pyem, which a gradebook flags."] * self.imports_pyem
        if readings := [indent(r.reading, "  ") for r in found if r.reading]:
            blocks.append("\n".join(["Your functions were read as:", *readings]))
        # Explain the problems first, and then give the advice on the parts that pass.
        for r in sorted(found, key=lambda r: r.status == PASS):
            if text := str(r._replace(reading="")):
                blocks.append(f"== {_titles([r])}\n\n{indent(text, '  ')}")
        return _safe("\n\n".join(filter(None, blocks)))

    def row(self) -> list[object]:
        """Return the gradebook's row, whose columns `HEADER` names."""
        flag = "yes" if self.imports_pyem else ""
        return [self.name, *map(self.status, PARTS), self.score, flag, self.message]


HEADER = ["file", *PARTS, "score", "imports_pyem", "message"]
_DULL = {(LOADING, ABSENT), (LOADING, PASS)}  # (part, status), not worth reporting


def for_gradescope(reports: Sequence[Report]) -> dict[str, Any]:
    """Return the contents of Gradescope's results.json, with a test for each part.

    By default Gradescope reads `output` as a kind of HTML, so this asks for plain text.
    """
    tests = []
    for report in reports:
        for part, points in report.points().items():
            own = report.results.get(part, Result(part, ABSENT))
            if part in FUSED and (
                own.status == ABSENT or (own.status == PASS and not points)
            ):
                own = report.results.get("em_step", own)
            tests.append(
                {
                    "name": f"{report.name}: " * (len(reports) > 1) + PARTS[part].title,
                    "score": round(100 * points / len(MARKED), 2),
                    "max_score": round(100 / len(MARKED), 2),
                    "status": "passed" if points else "failed",
                    "output": str(own) or own.status,
                }
            )
    formats = "output_format", "test_output_format", "test_name_format"
    results: dict[str, Any] = {**dict.fromkeys(formats, "text"), "tests": tests}
    if len(reports) == 1:
        results = {"score": reports[0].score, "output": str(reports[0]), **results}
    return results


def _titles(results: Sequence[Result]) -> str:
    return ", ".join(
        PARTS[r.part].title if r.part in PARTS else r.part for r in results
    )


def _safe(text: str) -> str:
    """Return a student's text, with no character that a terminal would act on."""
    return re.sub(r"[^\n]+", lambda line: printable(line[0].expandtabs()), text)
