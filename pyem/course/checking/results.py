"""What a check found: as text, as a gradebook's row, and in Gradescope's format."""

import re
from collections.abc import Sequence
from textwrap import indent
from typing import Any, NamedTuple

from ...display import printable
from .names import PARTS, signatures

PASS, FAIL, UNWRITTEN, UNREAD, ABSENT = (
    "pass",
    "fail",
    "not written",
    "not read",
    "not found",
)
LOADING = "loading"  # comes before the parts
MARKED = [part for part in PARTS if part != "em_step"]
FUSED = "density", "e_step", "m_step"  # A right em_step shows these to be right.


class Result(NamedTuple):
    part: str
    status: str
    headline: str = ""
    detail: str = ""
    reading: str = ""  # how its function was called
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        read = self.reading and f"Read as {self.reading}."
        return _safe("\n\n".join(filter(None, (read, self.detail, *self.notes))))


class Replay(NamedTuple):
    """Her run. A step is her posteriors and (means, sigmas, priors), or else None."""

    steps: list[tuple[Any, Any]]
    headline: str = ""  # how it parts from the right run, if it does
    frame: int = 0  # where, in half steps


class Report(NamedTuple):
    name: str
    results: dict[str, Result]
    imports_pyem: bool = False

    def having(self, *statuses: str) -> list[Result]:
        order = LOADING, *PARTS
        results = (self.results.get(part, Result(part, ABSENT)) for part in order)
        return [r for r in results if r.status in statuses and r[:2] not in _DULL]

    @property
    def passed(self) -> bool:
        return bool(self.having(PASS)) and not self.having(FAIL, UNWRITTEN)

    def status(self, part: str) -> str:
        """A fused step stands in for the parts that are not there by themselves."""
        own = self.results.get(part, Result(part, ABSENT)).status
        if part in FUSED and own in (ABSENT, UNREAD) and "em_step" in self.results:
            return self.results["em_step"].status.replace(ABSENT, own)
        return own

    def points(self) -> dict[str, int]:
        """One for each part. A wrong em_step beside right steps loses one."""
        marks = {part: int(self.status(part) == PASS) for part in MARKED}
        if self.status("em_step") == FAIL and marks["e_step"]:
            marks["m_step"] = 0
        return marks

    @property
    def score(self) -> int:
        return round(100 * sum(self.points().values()) / len(MARKED))

    @property
    def message(self) -> str:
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
        for r in sorted(found, key=lambda r: r.status == PASS):  # Advice can wait.
            if text := str(r._replace(reading="")):
                blocks.append(f"== {_titles([r])}\n\n{indent(text, '  ')}")
        return _safe("\n\n".join(filter(None, blocks)))

    def row(self) -> list[object]:
        flag = "yes" * self.imports_pyem
        return [self.name, *map(self.status, PARTS), self.score, flag, self.message]


HEADER = ["file", *PARTS, "score", "imports_pyem", "message"]
_DULL = {(LOADING, ABSENT), (LOADING, PASS)}


def for_gradescope(reports: Sequence[Report]) -> dict[str, Any]:
    """results.json. By default its `output` is a kind of HTML, so ask for text."""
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
    """A student's text, with nothing that a terminal would act on."""
    return re.sub(r"[^\n]+", lambda line: printable(line[0].expandtabs()), text)
